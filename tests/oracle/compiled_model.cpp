#include "tests/oracle/compiled_model.h"

#include "compiler/derive/derive.h"
#include "compiler/import/load.h"
#include "compiler/numerics/formula.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"
#include "runtime/platform/instruction_sets.h"
#include "tests/support/row_kernel.h"

namespace odec::oracle {
namespace {

using namespace numerics;
using symbolic::Expr;

// A switch's argument may use the modes of others, so they are set this many times over.
constexpr size_t mode_rounds = 8;

derive::Problem problem_of(const Source& source, const Build& build) {
  model::Model model = importers::load_model(source);
  model.saved = model.definitions;
  model.summaries.clear();
  derive::Choices choices{.vary = std::vector<std::string>(),
                          .has_input_table = false,
                          .kinks = derive::Kinks::but_guards,
                          .epsilon = static_cast<double>(build.precision.epsilon)};
  if (build.is_swept)
    for (const model::Parameter& parameter : model.parameters) choices.vary->push_back(parameter.name);
  return derive_problem(model, choices);
}

// Time, the variables, and the run's inputs.
std::vector<double> row_of(const derive::Problem& problem, const Point& point) {
  const auto given = [&](const std::string& name, double otherwise) {
    return point.contains(name) ? point.at(name) : otherwise;
  };
  std::vector<double> row{given("t", 0)};
  for (const derive::Variable& variable : problem.variables) row.push_back(given(variable.name, 0));
  for (const derive::ModelValue& settable : problem.settable) row.push_back(given(settable.name, NAN));
  row.resize(1 + problem.variables.size() + problem.run_inputs.size());
  return row;
}

// The modes of some switches, as they are at a point.
std::vector<Expr> modes_of(const std::vector<derive::Switch>& switches) {
  std::vector<Expr> modes;
  for (const derive::Switch& each : switches) {
    // A kink's own mode gives it hysteresis, which the middle between 0 and 1 takes away.
    symbolic::Graph& graph = each.mode.graph();
    const Expr argument = substitute(each.argument, {{each.mode, graph.constant(0.5)}});
    modes.push_back(each.is_floor ? apply(symbolic::Op::floor, argument)
                                  : apply(symbolic::Op::less, graph.constant(0), argument));
  }
  return modes;
}

// Each group is compiled as one formula.
kernel::Kernel record(const derive::Problem& problem, const std::vector<std::vector<Expr>>& groups, Type type,
                      size_t results) {
  Builder builder("audit", sizeof(test::RowBuffers));
  const Arguments<test::RowBuffers> arguments(builder);
  const std::array<Environment::DiscreteGroup, 3> discrete{
      {{problem.discrete_symbols(derive::Discrete::time_modes), Type::f64},
       {problem.discrete_symbols(derive::Discrete::state_modes), type},
       {problem.noises, type}}};
  Environment environment(builder, type, problem.time, problem.run_inputs, discrete);
  const std::vector<Expr> variables = problem.symbols();
  std::map<size_t, Formula> modes;  // by discrete group
  for (const auto& [group, switches] :
       {std::pair(0, problem.time_switches), {1, problem.signs_then_floors()}})
    if (!switches.empty())
      modes.try_emplace(group, environment, modes_of(switches),
                        Formula::Signature{.arguments = {variables}, .result = discrete[group].type});
  std::deque<Formula> formulas;
  for (const std::vector<Expr>& group : groups)
    if (!group.empty()) formulas.emplace_back(environment, group, Formula::Signature{{variables}});

  for_each_run(builder, [&](Int run) {
    const size_t width = 1 + variables.size() + problem.run_inputs.size();
    const auto read = [&](Type wanted, size_t first, size_t count) {
      return generate(builder, wanted, count, [&](Int i) {
        return to_real(
            wanted, arguments.pointer<Real>(&test::RowBuffers::inputs, Type::f64)[run * width + i + first]);
      });
    };
    const auto evaluate = [&] {
      const Real t = read(Type::f64, 0, 1)[0];
      const Vec y = read(type, 1, variables.size());
      for (size_t group = 0; group < discrete.size(); ++group)
        environment.discrete(group).fill(real(builder, discrete[group].type, 0));
      for (const auto& [group, formula] : modes)
        for_(builder, mode_rounds, [&](Int) { environment.discrete(group).set(formula(t, y)); });
      size_t first = 0;
      for (const Formula& formula : formulas) {
        const Vec values = formula(t, y);
        each(builder, values.size(), [&](Int i) {
          arguments.pointer<Real>(&test::RowBuffers::outputs, Type::f64)
              .store(run * results + i + first, values[i]);
        });
        first += values.size();
      }
    };
    // Loading runs first, but is recorded last, when it is known what the formulas need.
    for_(builder, 2, [&](Int round) {
      if_(round == 1, evaluate,
          [&] { environment.load(read(Type::f64, 1 + variables.size(), problem.run_inputs.size()), {}); });
    });
  });
  return std::move(builder).finish();
}

}  // namespace

CompiledValues run_compiled(const Source& source, const Build& build, const std::vector<Point>& points) {
  const derive::Problem problem = problem_of(source, build);
  CompiledValues result;
  std::vector<std::vector<Expr>> groups;
  const auto add = [&](Output output, Expr value) {
    result.outputs.push_back(std::move(output));
    groups.back().push_back(value);
  };
  const auto differential = std::span(problem.variables).first(problem.differential);
  for (int copy = 0; copy < 2; ++copy) {
    groups.emplace_back();
    for (const derive::Variable& variable : differential)
      add({Output::Kind::rate, variable.name}, variable.equation);
  }
  for (const auto& [row, column, value] : jacobian(groups.front(), problem.symbols()))
    add({Output::Kind::slope, problem.variables[row].name, problem.variables[column].name}, value);
  groups.emplace_back();
  for (const model::NamedExpr& named : problem.series) add({Output::Kind::named, named.name}, named.value);
  if (result.outputs.empty()) return result;

  test::Rows inputs;
  for (const Point& point : points) inputs.push_back(row_of(problem, point));
  const Type type = build.precision.name == "f32" ? Type::f32 : Type::f64;
  result.rows =
      test::run_on_rows(record(problem, groups, type, result.outputs.size()),
                        build.device == "gpu" ? "gpu" : std::string(platform::host_instruction_set().name),
                        type, inputs, result.outputs.size());
  return result;
}

}  // namespace odec::oracle
