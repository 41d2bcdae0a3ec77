#include "compiler/symbolic/isomorphism.h"

#include <algorithm>
#include <utility>

#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// This also bounds the depth of the recursions here.
constexpr size_t most_skeleton_nodes = 200;

// An operation's code is its Op, and a node that was met before has `first_repeat` less its number.
constexpr int fixed_code = -1, time_code = -2, first_repeat = -3;

}  // namespace

SkeletonMaker::SkeletonMaker(std::span<const Expr> roots, std::span<const Expr> variables, Expr time)
    : time_(time) {
  ExprSet moving(variables.begin(), variables.end());
  moving.insert(time);
  for (const Expr node : dependents(roots, moving)) {
    std::uint64_t shape = static_cast<std::uint64_t>(node.op()) + (node == time ? 1000 : 1);
    for (const Expr operand : operands_of(node))
      shape = ankerl::unordered_dense::hash<std::uint64_t>{}(
          3 * shape + (shapes_.contains(operand) ? shapes_.at(operand) : 0));
    shapes_[node] = shape;
  }
}

std::vector<Expr> SkeletonMaker::operands_of(Expr node) const {
  std::vector<Expr> operands(node.operands().begin(), node.operands().end());
  if (is_commutative(node.op()))
    std::ranges::stable_sort(operands, {}, [&](Expr e) { return shapes_.contains(e) ? shapes_.at(e) : 0; });
  return operands;
}

bool SkeletonMaker::add(Expr e, Skeleton& skeleton, std::vector<Expr>& seen) const {
  if (!shapes_.contains(e)) {
    skeleton.code.push_back(fixed_code);
    skeleton.fixed.push_back(e);
    return true;
  }
  if (const auto found = std::ranges::find(seen, e); e == time_ || found != seen.end()) {
    skeleton.code.push_back(e == time_ ? time_code : first_repeat - static_cast<int>(found - seen.begin()));
    return true;
  }
  seen.push_back(e);
  skeleton.code.push_back(static_cast<int>(e.op()));
  if (e.op() == Op::symbol) skeleton.variables.push_back(e);
  return seen.size() <= most_skeleton_nodes && (e.op() == Op::symbol || info(e.op()).evaluate) &&
         std::ranges::all_of(operands_of(e), [&](Expr operand) { return add(operand, skeleton, seen); });
}

std::optional<Skeleton> SkeletonMaker::of(Expr e) const {
  Skeleton skeleton;
  std::vector<Expr> seen;
  return add(e, skeleton, seen) ? std::optional(std::move(skeleton)) : std::nullopt;
}

Expr SkeletonMaker::rebuild(Expr e, std::span<const Expr>& fixed, ExprMap<Expr>& done) const {
  if (!shapes_.contains(e)) return std::exchange(fixed, fixed.subspan(1)).front();
  if (e.op() == Op::symbol) return e;
  if (done.contains(e)) return done.at(e);
  std::vector<Expr> operands = operands_of(e);
  for (Expr& operand : operands) operand = rebuild(operand, fixed, done);
  return done[e] = with_operands(e, operands);
}

Expr SkeletonMaker::with_fixed(Expr e, std::span<const Expr> fixed) const {
  ExprMap<Expr> done;
  return rebuild(e, fixed, done);
}

}  // namespace odec::symbolic
