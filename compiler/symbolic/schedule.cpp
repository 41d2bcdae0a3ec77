// Depth first is best for a tree, but it keeps a shared value until the last root that uses it: all the
// forces between n bodies, say. The other candidate uses a new value at once wherever it can. The better one
// is taken.
#include "compiler/symbolic/schedule.h"

#include <algorithm>
#include <functional>

#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

std::vector<Expr> eager_order(std::span<const Expr> depth_first, const ExprSet& computed) {
  ExprMap<std::vector<Expr>> users;
  for (const Expr node : depth_first)
    for (const Expr operand : node.operands())
      if (computed.contains(operand)) users[operand].push_back(node);

  std::vector<Expr> order;
  ExprSet done;
  const auto is_at_hand = [&](Expr e) { return done.contains(e) || !computed.contains(e); };
  // An operation on leaves alone can be done whenever it is needed.
  const auto is_within_reach = [&](Expr e) {
    return is_at_hand(e) || std::ranges::none_of(e.operands(), [&](Expr x) { return computed.contains(x); });
  };
  for (const Expr seed : depth_first) {
    for (std::vector pending{seed}; !pending.empty();) {
      const Expr node = pending.back();
      if (done.contains(node) || !std::ranges::all_of(node.operands(), is_within_reach)) {
        pending.pop_back();
      } else if (const auto missing = std::ranges::find_if_not(node.operands(), is_at_hand);
                 missing != node.operands().end()) {
        pending.push_back(*missing);
      } else {
        order.push_back(node);
        done.insert(node);
        pending.insert(pending.end(), users[node].rbegin(), users[node].rend());
      }
    }
  }
  return order;
}

size_t pressure(std::span<const Expr> order, std::span<const Expr> roots) {
  const std::vector<size_t> alive = live_values(order, roots);
  return std::ranges::fold_left(alive, size_t{0}, std::plus());
}

}  // namespace

std::vector<size_t> live_values(std::span<const Expr> order, std::span<const Expr> roots) {
  ExprMap<size_t> last_use;
  for (size_t i = 0; i < order.size(); ++i)
    for (const Expr operand : order[i].operands()) last_use[operand] = i;
  for (const Expr root : roots) last_use[root] = order.size();
  std::vector<size_t> dying(order.size() + 1), alive(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    ++dying[last_use.at(order[i])];
    alive[i] = (i > 0 ? alive[i - 1] : 0) + 1 - dying[i];
  }
  return alive;
}

std::vector<Expr> schedule(std::span<const Expr> roots, const ExprSet& computed) {
  const auto is_leaf = [&](Expr e) { return !computed.contains(e); };
  std::vector<Expr> depth_first = post_order(roots, is_leaf);
  std::erase_if(depth_first, is_leaf);
  std::vector<Expr> eager = eager_order(depth_first, computed);
  // It lengthens chains of dependent operations, so it has to win clearly.
  return 3 * pressure(eager, roots) < 2 * pressure(depth_first, roots) ? eager : depth_first;
}

}  // namespace odec::symbolic
