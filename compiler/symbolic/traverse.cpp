#include "compiler/symbolic/traverse.h"

#include <algorithm>
#include <climits>
#include <variant>

#include "compiler/support/errors.h"
#include "compiler/symbolic/arrays.h"

namespace odec::symbolic {
namespace {

// A map from nodes that lasts for one walk. Walks are most of the time that a large model takes to compile,
// so it is an array by the nodes' numbers, which later walks use again without clearing it.
template <class T>
class WalkTable {
 public:
  WalkTable() {
    if (!spare().empty()) {
      storage_ = std::move(spare().back());
      spare().pop_back();
    }
    ++storage_.walk;
  }
  ~WalkTable() { spare().push_back(std::move(storage_)); }
  WalkTable(const WalkTable&) = delete;
  WalkTable& operator=(const WalkTable&) = delete;

  bool contains(Expr node) const {
    return node.number() < storage_.entries.size() && storage_.entries[node.number()].walk == storage_.walk;
  }
  T at(Expr node) const { return storage_.entries[node.number()].value; }
  void set(Expr node, T value) {
    if (node.number() >= storage_.entries.size()) storage_.entries.resize(node.graph().size());
    storage_.entries[node.number()] = {storage_.walk, value};
  }

 private:
  struct Entry {
    std::uint32_t walk = 0;
    [[no_unique_address]] T value;
  };
  struct Storage {
    std::vector<Entry> entries;
    std::uint32_t walk = 0;
  };
  static std::vector<Storage>& spare() {
    thread_local std::vector<Storage> storages;
    return storages;
  }

  Storage storage_;
};

using WalkSet = WalkTable<std::monostate>;

template <class Children>
std::vector<Expr> post_order_by(std::span<const Expr> roots, const Children& children) {
  struct Visit {
    Expr node;
    std::span<const Expr> pending;
  };
  std::vector<Expr> order;
  WalkSet seen;
  std::vector<Visit> path{{.pending = roots}};
  while (!path.empty()) {
    Visit& visit = path.back();
    if (visit.pending.empty()) {
      if (visit.node) order.push_back(visit.node);
      path.pop_back();
      continue;
    }
    const Expr next = visit.pending.front();
    visit.pending = visit.pending.subspan(1);
    if (seen.contains(next)) continue;
    seen.set(next, {});
    if (const std::span<const Expr> below = children(next); below.empty())
      order.push_back(next);
    else
      path.push_back({next, below});
  }
  return order;
}

std::vector<Expr> look_up(std::span<const Expr> nodes, const WalkTable<Expr>& done) {
  std::vector<Expr> result;
  result.reserve(nodes.size());
  for (const Expr node : nodes) result.push_back(done.at(node));
  return result;
}

Expr with_rewritten_operands(Expr node, const WalkTable<Expr>& done) {
  if (node.op() == Op::array) return with_operands(node, look_up(node.operands(), done));
  std::array<Expr, 3> operands;
  std::ranges::transform(node.operands(), operands.begin(), [&](Expr operand) { return done.at(operand); });
  return with_operands(node, std::span(operands).first(node.operands().size()));
}

std::vector<Expr> list_dependents(std::span<const Expr> roots, const ExprSet& sources) {
  WalkSet is_found;
  std::vector<Expr> found;
  for (const Expr node : post_order(roots)) {
    if (std::ranges::none_of(node.operands(), [&](Expr e) { return is_found.contains(e); }) &&
        !sources.contains(node))
      continue;
    is_found.set(node, {});
    found.push_back(node);
  }
  return found;
}

ExprSet as_set(std::vector<Expr> distinct) {
  ExprSet set;
  set.replace(std::move(distinct));
  return set;
}

}  // namespace

std::vector<Expr> post_order(std::span<const Expr> roots, const std::function<bool(Expr)>& is_leaf) {
  return post_order_by(
      roots, [&](Expr e) { return is_leaf && is_leaf(e) ? std::span<const Expr>{} : e.operands(); });
}

Expr with_operands(Expr node, std::span<const Expr> operands) {
  return std::ranges::equal(operands, node.operands()) ? node : node.graph().apply(node.op(), operands);
}

std::vector<Expr> rewrite(std::span<const Expr> roots, const std::function<Expr(Expr, Expr)>& rule) {
  WalkTable<Expr> done;
  for (const Expr node : post_order(roots)) done.set(node, rule(node, with_rewritten_operands(node, done)));
  return look_up(roots, done);
}

std::vector<Expr> expand_definitions(std::span<const Expr> roots, const ExprMap<Expr>& definitions) {
  const auto children = [&](Expr e) {
    return definitions.contains(e) ? std::span(&definitions.at(e), 1) : e.operands();
  };
  WalkTable<Expr> done;
  for (const Expr node : post_order_by(roots, children))
    done.set(node, definitions.contains(node) ? done.at(definitions.at(node))
                                              : with_rewritten_operands(node, done));
  return look_up(roots, done);
}

std::vector<Expr> substitute(std::span<const Expr> roots, const ExprMap<Expr>& replacements) {
  return rewrite(roots, [&](Expr original, Expr rebuilt) {
    const auto found = replacements.find(original);
    return found == replacements.end() ? rebuilt : found->second;
  });
}

Expr substitute(Expr root, const ExprMap<Expr>& replacements) {
  return substitute(std::span(&root, 1), replacements).front();
}

ExprSet dependents(std::span<const Expr> roots, const ExprSet& sources) {
  return as_set(list_dependents(roots, sources));
}

ExprSet dependent_operations(std::span<const Expr> roots, const ExprSet& sources) {
  std::vector<Expr> found = list_dependents(roots, sources);
  std::erase_if(found, [](Expr node) { return node.op() == Op::symbol; });
  return as_set(std::move(found));
}

ExprMap<int> count_uses(std::span<const Expr> roots) {
  WalkTable<size_t> reads;
  const auto count = [&](Expr node, size_t more) {
    reads.set(node, reads.contains(node) ? reads.at(node) + more : more);
  };
  const std::vector<Expr> nodes = post_order(roots);
  for (const Expr root : roots) count(root, count_elements(root));
  for (const Expr node : nodes)
    for (const Expr operand : node.operands())
      count(operand, node.op() == Op::array ? 1 : count_elements(node));
  ExprMap<int> uses;
  uses.reserve(nodes.size());
  for (const Expr node : nodes)
    uses.emplace(node, std::min<size_t>((reads.at(node) - 1) / count_elements(node) + 1, INT_MAX));
  return uses;
}

double evaluate(Expr root, ExprMap<double> values) {
  for (const Expr node : post_order(std::span(&root, 1), [&](Expr e) { return values.contains(e); })) {
    if (values.contains(node)) continue;
    ensure(node.constant() || info(node.op()).evaluate, "a symbol has no value");
    OperandValues operands{};
    std::ranges::transform(node.operands(), operands.begin(), [&](Expr e) { return values.at(e); });
    values[node] = node.constant() ? *node.constant() : info(node.op()).evaluate(operands);
  }
  return values.at(root);
}

}  // namespace odec::symbolic
