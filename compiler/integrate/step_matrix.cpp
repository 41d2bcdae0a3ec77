#include "compiler/integrate/step_matrix.h"

#include "compiler/numerics/linear/gmres.h"
#include "compiler/numerics/linear/sparse_lu.h"
#include "compiler/symbolic/matrix.h"

namespace odec::integrate {
namespace {

// The costs of an average step of a multistep method. With these counts the two solvers draw level on a cube
// of about 16³ cells, and LU wins on any square.
bool is_iteration_cheaper(const LuPlan& direct, size_t entries) {
  constexpr double factorisations = 0.08, solves = 1.7, iterations = 15;
  // An iteration passes over the entries twice, and over the vectors of its basis.
  constexpr double passes_over_vectors = 8;
  return iterations * (2.0 * entries + passes_over_vectors * direct.size) <
         factorisations * direct.factor_cost + solves * direct.solve_cost;
}

}  // namespace

StepMatrix::StepMatrix(Run& run) : run_(run) {
  const LinearAlgebra wanted = run.config.method.linear_algebra;
  const bool must_iterate = wanted == LinearAlgebra::gmres ||
                            (wanted == LinearAlgebra::either && is_too_dense_to_form(run.problem));
  // A preconditioner can do without the products.
  jacobian_ = bordered_jacobian(run.problem.equations(), run.problem.symbols(),
                                must_iterate ? symbolic::Products::held : symbolic::Products::written_out);
  // Up to this size the panels' zeros cost a one-step method more than index tables do, and a row of the LU
  // fits a GPU's shared memory.
  constexpr size_t most_by_entries = 128;
  const bool is_small =
      run.config.method.family != Family::bdf && run.problem.variables.size() <= most_by_entries;
  if (!must_iterate) plan_.emplace(plan(is_small ? Factorisation::by_entries : Factorisation::supernodal));
  if (!plan_ || (wanted == LinearAlgebra::either && is_iteration_cheaper(*plan_, jacobian_.entries.size())))
    prepare_iteration();
}

LuPlan StepMatrix::plan(Factorisation factorisation) const {
  return {jacobian_.size, run_.problem.differential, jacobian_.entries, factorisation,
          run_.builder.layout().panel_speed};
}

void StepMatrix::prepare_iteration() {
  constexpr int calls = 4;  // in Newton's iteration, twice for the outputs' errors, and for growing modes
  const derive::Problem& problem = run_.problem;
  plan_.emplace(plan(Factorisation::incomplete));
  const auto [direction, product] = jacobian_times_vector(problem);
  product_.emplace(run_.environment, product, Formula::Signature{{problem.symbols(), direction}, calls});
}

std::vector<Expr> StepMatrix::setup_values() const {
  std::vector<Expr> values = derive::values_of(jacobian_.entries);
  if (!is_iterative()) return values;
  for (const derive::Variable& variable : run_.problem.variables) values.push_back(variable.symbol);
  values.push_back(run_.problem.time);
  return values;
}

std::vector<Expr> StepMatrix::diagonal() const {
  std::vector<Expr> values(run_.problem.variables.size(), run_.problem.graph->constant(0));
  for (const auto& [row, column, value] : jacobian_.entries)
    if (row == column && row < values.size()) values[row] = value;
  return values;
}

std::unique_ptr<LinearSolver> StepMatrix::make_solver(Field field) const {
  const bool needs_own_plan = field == Field::complex && !plan_->panels.is_empty();
  if (needs_own_plan && !complex_plan_) complex_plan_.emplace(plan(Factorisation::by_entries));
  auto lu = std::make_unique<SparseLu>(run_.builder, run_.config.real,
                                       needs_own_plan ? *complex_plan_ : *plan_, field);
  if (!is_iterative()) return lu;
  Gmres::System system{run_.problem.variables.size(), run_.problem.differential, jacobian_.entries.size(),
                       [this](Real t, const Vec& y, const Vec& v) { return (*product_)(t, {y, v}); }};
  return std::make_unique<Gmres>(run_.builder, run_.config.real, std::move(system), std::move(lu));
}

bool is_too_dense_to_form(const derive::Problem& problem) {
  constexpr size_t most_variables = 200;
  return problem.variables.size() > most_variables && symbolic::has_products(problem.equations());
}

DirectionalDerivative jacobian_times_vector(const derive::Problem& problem) {
  std::vector<Expr> direction;
  ExprMap<Expr> seeds;
  for (const Expr symbol : problem.symbols())
    seeds[symbol] = direction.emplace_back(problem.graph->symbol("v"));
  return {direction, differentiate(problem.equations(), seeds)};
}

}  // namespace odec::integrate
