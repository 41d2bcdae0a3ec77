#include "compiler/derive/convexify.h"

#include <algorithm>

#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Expr;
using symbolic::ExprMap;
using symbolic::Op;

// A function of six switches takes 364 expansions.
constexpr size_t spare_expansions = 1000, expansions_per_node = 4;

class Convexifier {
 public:
  Convexifier(std::span<const SurfaceSides> sides, size_t budget) : sides_(sides), budget_(budget) {
    for (size_t i = 0; i < sides.size(); ++i)
      for (const auto& [stand_in, _] : sides[i].free) surfaces_[stand_in] = {i};
  }

  bool is_within_budget() const { return expansions_ <= budget_; }

  Expr of(Expr root) {
    find_surfaces(root);
    const auto is_leaf = [&](Expr e) {
      return done_.contains(e) || surfaces_.at(e).empty() || !is_multilinear(e);
    };
    for (const Expr node : post_order(std::span(&root, 1), is_leaf)) {
      if (done_.contains(node)) continue;
      const Expr result = surfaces_.at(node).empty() ? node
                          : is_multilinear(node)     ? by_operands(node)
                                                     : expand(node);
      done_.emplace(node, result);
    }
    return done_.at(root);
  }

 private:
  using Surfaces = std::vector<size_t>;  // sorted

  void find_surfaces(Expr root) {
    for (const Expr node : post_order(std::span(&root, 1), [&](Expr e) { return surfaces_.contains(e); })) {
      if (surfaces_.contains(node)) continue;
      Surfaces all;
      for (const Expr operand : node.operands()) {
        Surfaces merged;
        std::ranges::set_union(all, surfaces_.at(operand), std::back_inserter(merged));
        all = std::move(merged);
      }
      surfaces_.emplace(node, std::move(all));
    }
  }

  // Whether the combination of its values is its value on the operands' combinations.
  bool is_multilinear(Expr e) const {
    const auto count = [&](Expr x) { return surfaces_.at(x).size(); };
    switch (e.op()) {
      case Op::negate:
      case Op::add:
      case Op::subtract:
      case Op::join:
      case Op::component: return true;
      case Op::dot:
      case Op::multiply: return count(e) == count(e[0]) + count(e[1]);
      case Op::divide: return count(e[1]) == 0;
      case Op::select:
      case Op::blend: return count(e[0]) == 0;
      default: return false;
    }
  }

  Expr by_operands(Expr node) const {
    std::vector<Expr> operands;
    for (const Expr operand : node.operands()) operands.push_back(done_.at(operand));
    return with_operands(node, operands);
  }

  // A selection starts with its condition, so that a chain of them stays a chain.
  Expr expand(Expr node) {
    if (++expansions_ > budget_) return node;
    const SurfaceSides& sides = sides_[surfaces_.at(is_selection(node.op()) ? node[0] : node).front()];
    const Expr above = of(substitute(node, sides.above)), below = of(substitute(node, sides.below));
    return apply(Op::blend, sides.is_held,
                 above == below ? above : 0.5 * (above + below) + sides.share * (0.5 * (above - below)),
                 of(substitute(node, sides.free)));
  }

  std::span<const SurfaceSides> sides_;
  size_t budget_;
  size_t expansions_ = 0;
  ExprMap<Surfaces> surfaces_;  // that each node depends on
  ExprMap<Expr> done_;
};

}  // namespace

std::optional<std::vector<Expr>> convexify(std::span<const Expr> roots,
                                           std::span<const SurfaceSides> surfaces) {
  Convexifier convexifier(surfaces, spare_expansions + expansions_per_node * post_order(roots).size());
  std::vector<Expr> results;
  for (const Expr root : roots) results.push_back(convexifier.of(root));
  return convexifier.is_within_budget() ? std::optional(std::move(results)) : std::nullopt;
}

}  // namespace odec::derive
