#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/model/array_choices.h"
#include "compiler/model/model.h"
#include "compiler/model/reader.h"

namespace odec::model {

// What a job asks of a model, as the user typed it.
struct Request {
  std::vector<std::string> save;       // each a comma-separated list; none means all states
  std::vector<std::string> summaries;  // SPEC or NAME=SPEC, beside those in the model
  std::string start;                   // expressions of parameters; empty where left to run time
  std::string warmup;
  std::string duration;
  std::string save_every;
  std::string summary_every;
  std::string sample_every;
  bool is_backward = false;
  std::vector<std::string> warmup_set;      // each a comma-separated list of NAME=V
  bool accepts_unit_mismatch = false;       // across the connections of a CellML file
  std::optional<Observing> observing;       // by default all that the model's `observe` statements allow
  std::map<std::string, double> constants;  // in place of the values that the model gives them
  ArrayChoices arrays;
};

// Reads and checks a model. Throws UserError with all diagnostics rendered.
Model load_model(const Source& source, const Request& request = {});

// The same for a model that is already a syntax tree.
Model build_model(syntax::File file, const Request& request = {}, const Reader& read = {});

// The value of an expression without names of its own, such as "2*pi". `origin` names it in diagnostics.
double evaluate_constant(const std::string& origin, const std::string& text);

}  // namespace odec::model
