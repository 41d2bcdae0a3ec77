#include "compiler/model/load.h"

#include <filesystem>

#include "compiler/model/assemble.h"
#include "compiler/model/delays.h"
#include "compiler/model/dependencies.h"
#include "compiler/syntax/parse.h"

namespace odec::model {

Model build_model(syntax::File file, const Request& request, const Reader& read) {
  if (file.statements.empty() && file.functions.empty() && file.events.empty() && file.summaries.empty() &&
      file.uses.empty() && file.observations.empty())
    fail({file.source}, "this model is empty");
  Model model{.name = std::filesystem::path(file.source->name).stem(),
              .graph = std::make_shared<symbolic::Graph>()};
  const Names names(std::move(file), read, request.constants);
  for (const syntax::File& used : names.files()) {
    if (!names.is_in_library({used.source})) model.files.push_back(used.source);
    model.warnings.append_range(used.warnings);
  }
  Expander expander(names, *model.graph, request.arrays);
  model.time = expander.time();

  Diagnostics diagnostics;
  const Assembly assembly{names, expander, model, diagnostics};
  add_variables(assembly);
  diagnostics.throw_if_any();
  add_dynamics(assembly);
  add_histories(assembly);
  add_data_statements(assembly, request);
  add_outputs(assembly, request);
  add_warmup_values(assembly, request);
  resolve_rates(model);
  check_model(model, diagnostics);
  diagnostics.throw_if_any();
  model.files.append_range(expander.data_files());
  return model;
}

Model load_model(const Source& source, const Request& request) {
  return build_model(syntax::parse_file(syntax::decode(source)), request);
}

double evaluate_constant(const std::string& origin, const std::string& text) {
  const syntax::SourcePtr source = syntax::decode({origin, text});
  const syntax::Expression e = syntax::parse_expression(source);
  const Names names({.source = source});
  names.check(e);
  symbolic::Graph graph;
  return Expander(names, graph).constant(e);
}

}  // namespace odec::model
