#include "compiler/derive/array_rates.h"

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/singularities.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

// The analysis of each event or switch walks through all that its speed depends on, which would be whole
// arrays.
constexpr size_t most_switches = 64;

// Each element needs a switch, a history or a row of its own.
bool is_handled_by_element(Expr node) {
  return (node.length() > 0 && !is_smooth(node.op())) || node.op() == Op::past || node.op() == Op::dot;
}

// As in tanh(x[i-1]) + tanh(x[i+1]). Written out, neighbours share such calls, and the kernel is faster.
bool repeats_calls_of_neighbours(std::span<const Expr> nodes) {
  ExprMap<std::uint64_t> shapes;  // a hash that leaves out which elements are read
  ankerl::unordered_dense::set<std::uint64_t> calls;
  for (const Expr node : nodes) {
    if (node.length() == 0) continue;
    const auto shape_of = [&](Expr e) { return shapes.contains(e) ? shapes.at(e) : e.hash(); };
    std::uint64_t shape = node.op() == Op::element ? shape_of(node[1]) : node.hash();
    if (!is_indexing(node)) {
      shape = static_cast<std::uint64_t>(node.op());
      for (size_t i = 0; i < node.operands().size(); ++i)
        shape += ankerl::unordered_dense::hash<std::uint64_t>{}(shape_of(node[i]) +
                                                                (is_commutative(node.op()) ? 0 : i));
    }
    shapes[node] = shape;
    const bool is_product = node.op() == Op::power && !has_limited_domain(node);
    const bool is_call = traits(node.op()).cost >= symbolic::Cost::call && !is_product;
    if (is_call && !calls.insert(shape).second) return true;
  }
  return false;
}

}  // namespace

bool can_keep_arrays(const Problem& problem, const model::Model& model, const Choices& choices) {
  if (!problem.graph->has_arrays()) return true;
  const auto lacks_rate = [](const Variable& variable) { return !variable.equation; };
  if (!model.constraints.empty() || std::ranges::any_of(problem.variables, lacks_rate) || choices.slides ||
      std::ranges::any_of(model.events, &model::Event::rests))
    return false;
  ExprSet moving{problem.time};
  for (const Variable& variable : problem.variables) moving.insert(variable.symbol);
  for (const model::Input& input : model.inputs) moving.insert(input.symbol);
  moving.insert(problem.noises.begin(), problem.noises.end());
  const std::vector<Expr> rates = problem.equations();
  const ExprSet varying = dependents(rates, moving);
  const size_t switches = std::ranges::count_if(varying, std::not_fn(symbolic::is_smooth), &Expr::op);
  return problem.events.size() + switches <= most_switches &&
         std::ranges::none_of(varying, is_handled_by_element) &&
         !repeats_calls_of_neighbours(varying.values()) && !may_hide_singularities(rates);
}

void write_out_arrays(Problem& problem) {
  rewrite_in_place(problem.all_expressions(), symbolic::write_out_arrays);
}

}  // namespace odec::derive
