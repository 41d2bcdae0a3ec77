// Which runs there are, and where each gets its values.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "odec/result.h"
#include "runtime/job/names.h"
#include "runtime/job/time_tables.h"

namespace odec {

struct Draw {
  const Sample* sample;
  int dimension;
  std::vector<double> weights;  // see correlation_weights
};

// A value that differs from run to run.
struct Varied {
  // Empty for a factor and for a sensitivity's first value, which are no values of the model.
  SettableNames::Match targets;
  std::variant<const Sequence*, Column, Draw> source;
  std::int64_t period = 1;  // how many neighbouring runs share an entry of the source
  std::string factor;       // its label, if it is one

  // What the program calls a value without targets.
  const std::string& slot_name() const { return factor.empty() ? std::get<Column>(source).name : factor; }
};

// With --carry, each run of a chain starts where the one before it ended.
struct Chains {
  std::int64_t length;
  std::int64_t spacing;  // from one of its runs to the next
};

// It points into the options and into the InputFiles that it was made from.
struct Batch {
  std::int64_t runs = 1;
  std::int64_t step = 1;  // its run i is the run i*step of the grid
  std::vector<Axis> grid;
  std::vector<std::pair<int, double>> fixed;  // a settable and its value
  std::vector<Assignment> constants;          // that were set, and so compiled in
  std::vector<Assignment> matrices;           // large ones that are replaced whole
  std::vector<Varied> varied;
  ForcingFiles forcing;
  std::vector<std::shared_ptr<const std::vector<double>>> covariates;  // behind some of `varied`
  std::optional<int> gpu;       // the GPU that holds the columns, if any
  std::optional<double> start;  // where an earlier result ended
  std::int64_t continuations = 0;
  bool continues_sensitivities = false;
  std::vector<std::string> scaled;  // the names that have a factor; see factor_label
  std::optional<Chains> chains;
  bool is_backward = false;
  std::int64_t table_rows = 0;
  std::vector<std::string> ids;  // see Result::ids

  Subjects subjects() const { return {runs, table_rows, ids}; }
};

// Evenly spaced runs, from the first to near the last.
struct Spread {
  std::int64_t runs = 0;
  std::int64_t step = 1;
};

// Picks at most `most_runs` runs. The step shares no factor with the size of the grid's faster axes, so that
// they visit all their values.
Spread spread(const Batch& batch, std::int64_t most_runs);

// Shrinks the batch to the runs that `spread` picks.
void thin_out(Batch& batch, std::int64_t most_runs);

// Throws UserError.
Batch make_batch(const Options& options, const SettableNames& names, InputFiles& files);

}  // namespace odec
