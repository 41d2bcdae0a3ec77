#include "compiler/integrate/events/family_assigner.h"

#include <algorithm>
#include <map>

#include "compiler/numerics/index_table.h"

namespace odec::integrate {
namespace {

using symbolic::Skeleton;
using symbolic::SkeletonMaker;

// Each form is code of its own, whereas `others_` becomes loops.
constexpr size_t least_assignments_in_form = 8;
constexpr double no_form = -1;

std::vector<Expr> changing_symbols(const derive::Problem& problem) {
  std::vector<Expr> symbols = problem.symbols();
  for (size_t group = 0; group < derive::discrete_groups; ++group)
    symbols.append_range(problem.discrete_symbols(static_cast<Discrete>(group)));
  return symbols;
}

// Discrete symbols are not replaced, so they are part of the form.
std::pair<std::vector<int>, std::vector<size_t>> form_of(const Skeleton& skeleton,
                                                         const ExprMap<size_t>& places, size_t variables) {
  std::vector<size_t> discrete;
  for (const Expr symbol : skeleton.variables) discrete.push_back(std::max(places.at(symbol) + 1, variables));
  return {skeleton.code, discrete};
}

}  // namespace

FamilyAssigner::FamilyAssigner(Run& run, std::span<const derive::Event> events)
    : run_(run), first_assignment_{0} {
  const std::vector<Expr> symbols = changing_symbols(run.problem);
  ExprMap<size_t> places;
  for (size_t i = 0; i < symbols.size(); ++i) places.emplace(symbols[i], i);
  std::vector<Expr> values;
  for (const derive::Event& event : events) {
    for (const auto& [symbol, value] : event.assignments) {
      target_.push_back(static_cast<double>(places.at(symbol)));
      values.push_back(value);
    }
    first_assignment_.push_back(static_cast<double>(values.size()));
    most_assignments_ = std::max(most_assignments_, event.assignments.size());
  }

  struct Alike {
    std::vector<size_t> assignments;
    std::vector<Skeleton> skeletons;
  };
  std::map<std::pair<std::vector<int>, std::vector<size_t>>, Alike> by_form;
  const SkeletonMaker maker(values, symbols, run.problem.time);
  for (size_t i = 0; i < values.size(); ++i) {
    std::optional<Skeleton> skeleton = maker.of(values[i]);
    if (!skeleton) continue;
    Alike& alike = by_form[form_of(*skeleton, places, run.problem.variables.size())];
    alike.assignments.push_back(i);
    alike.skeletons.push_back(*std::move(skeleton));
  }
  form_.assign(values.size(), no_form);
  row_.resize(values.size());
  for (const auto& [_, alike] : by_form) {
    if (alike.assignments.size() < least_assignments_in_form) continue;
    for (size_t row = 0; row < alike.assignments.size(); ++row) {
      form_[alike.assignments[row]] = static_cast<double>(forms_.size());
      row_[alike.assignments[row]] = static_cast<double>(row);
    }
    forms_.push_back(make_form(alike.skeletons, values[alike.assignments.front()], maker, places));
  }

  std::vector<Expr> others;
  for (size_t i = 0; i < values.size(); ++i) {
    if (form_[i] != no_form) continue;
    row_[i] = static_cast<double>(others.size());
    others.push_back(values[i]);
  }
  if (!others.empty())
    others_.emplace(
        run.environment, others,
        Formula::Signature{.arguments = {run.problem.symbols()}, .rounding = symbolic::Rounding::as_written});
}

FamilyAssigner::Form FamilyAssigner::make_form(std::span<const Skeleton> skeletons, Expr typical,
                                               const SkeletonMaker& maker,
                                               const ExprMap<size_t>& places) const {
  Form form;
  std::vector<Expr> arguments, fixed = skeletons.front().fixed, fixed_symbols;
  for (size_t k = 0; k < skeletons.front().variables.size(); ++k) {
    if (places.at(skeletons.front().variables[k]) >= run_.problem.variables.size()) continue;
    arguments.push_back(skeletons.front().variables[k]);
    std::vector<double>& column = form.variables.emplace_back();
    for (const Skeleton& skeleton : skeletons)
      column.push_back(static_cast<double>(places.at(skeleton.variables[k])));
  }
  for (size_t k = 0; k < fixed.size(); ++k) {
    std::vector<Expr> column;
    for (const Skeleton& skeleton : skeletons) column.push_back(skeleton.fixed[k]);
    if (std::ranges::count(column, fixed[k]) == std::ssize(column)) continue;
    fixed[k] = fixed_symbols.emplace_back(run_.problem.graph->symbol("member"));
    form.fixed.push_back(run_.environment.table(column));
  }
  form.fixed_symbols.emplace(run_.environment.add_discrete({fixed_symbols, Type::f64}));
  form.value.emplace(
      run_.environment, std::array{maker.with_fixed(typical, fixed)},
      Formula::Signature{.arguments = {arguments}, .rounding = symbolic::Rounding::as_written});
  return form;
}

Real FamilyAssigner::evaluate(const Form& form, Int row) const {
  for (size_t k = 0; k < form.fixed.size(); ++k) form.fixed_symbols->elements().set(k, form.fixed[k](row));
  std::vector<Real> arguments;
  for (const std::vector<double>& column : form.variables)
    arguments.push_back(run_.y.elements()[look_up_index(column, row)]);
  return (*form.value)(run_.t(), Vec(run_.builder, run_.config.real, arguments))[0];
}

void FamilyAssigner::assign(Int member) const {
  if (target_.empty()) return;
  const Int first = look_up_index(first_assignment_, member),
            end = look_up_index(first_assignment_, member + 1);
  const auto for_each_assignment = [&](const std::function<void(Int)>& visit) {
    Var<Int> next(first);
    while_(
        run_.builder, [&] { return next < end; },
        [&] {
          visit(next);
          next = next + 1;
        });
  };
  const LocalArray<Real> values(run_.builder, run_.config.real, most_assignments_);
  Var<Bool> needs_others(boolean(run_.builder, false));
  for_each_assignment([&](Int i) {
    const Int form = look_up_index(form_, i);
    needs_others = needs_others || form < 0;
    for (size_t k = 0; k < forms_.size(); ++k)
      if_(form == k, [&] { values.set(i - first, evaluate(forms_[k], look_up_index(row_, i))); });
  });
  if (others_)
    if_(needs_others, [&] {
      const LocalArray<Real> others = (*others_)(run_.t(), run_.y.get()).in_memory();
      for_each_assignment([&](Int i) {
        if_(look_up_index(form_, i) < 0, [&] { values.set(i - first, others[look_up_index(row_, i)]); });
      });
    });
  for_each_assignment([&](Int i) { run_.y.elements().set(look_up_index(target_, i), values[i - first]); });
}

}  // namespace odec::integrate
