// Loop rolling. The graph is cut into small trees, at the nodes that several others use. Trees that have the
// same shape and do not wait for one another become one loop, which finds its leaves and its literals in
// tables.
#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "compiler/numerics/evaluate.h"
#include "compiler/numerics/index_table.h"
#include "compiler/symbolic/traverse.h"

namespace odec::numerics {
namespace {

// Large trees keep their values in registers, but few of them may be alike. Smaller ones are tried until the
// code is short.
constexpr int tree_sizes[] = {32, 4, 0};
constexpr size_t short_code = 2000;  // operations
// Terms with evenly spaced indices get a loop without tables, if there are enough of them to pay for its
// code, and few enough such loops: a stencil has its interior and its edges.
constexpr size_t smallest_strided_group = 16, most_groups = 5;

// In order: the value of a literal, or the index of an element.
using Leaves = std::vector<double>;

struct TreeShape {
  Op op;             // Op::constant for a literal, Op::symbol for an element of `array`
  Type type;         // of the operation or the literal
  size_t array = 0;  // an index into LoopRoller::arrays_
  std::vector<size_t> operands;

  auto operator<=>(const TreeShape&) const = default;
};

struct Tree {
  size_t shape = 0;
  Leaves leaves;
  int level = 0;  // it needs only trees of lower levels
  int size = 0;
};

class LoopRoller {
 public:
  LoopRoller(const Computation& computation, const LocalArray<Real>& results, int largest_tree)
      : computation_(computation),
        builder_(results.builder()),
        working_(builder_, computation.type, 0),
        f64_(builder_, Type::f64, 0) {
    const ExprMap<int> uses = count_uses(computation.roots);
    for (const Expr node : post_order(computation.roots, [&](Expr e) { return computation.is_leaf(e); })) {
      if (computation.is_leaf(node)) continue;
      Tree tree = grow(node);
      if (uses.at(node) > 1 || tree.size > largest_tree ||
          std::cmp_greater(cost_of(node.op()), largest_tree)) {
        const LocalArray<Real>& temporaries = computation.in_f64.contains(node) ? f64_ : working_;
        tree = store(std::move(tree), temporaries, temporaries.grow());
      }
      trees_[node] = std::move(tree);
    }
    for (size_t i = 0; i < computation.roots.size(); ++i)
      store(tree_of(computation.roots[i], computation.type), results, i);
  }

  size_t code_size() const {
    size_t total = 0;
    for (const auto& [key, members] : loops_) total += code_size(shapes_[std::get<1>(key)]);
    return total;
  }

  void emit() const {
    for (const auto& [key, members] : loops_) {
      const auto& [level, shape, array] = key;
      for (const std::span<const Leaves> group : strided_groups(members, shapes_[shape]))
        emit_loop(shapes_[shape], arrays_[array], group);
    }
  }

 private:
  size_t code_size(const TreeShape& shape) const {
    size_t total = shape.operands.empty() ? 2 : cost_of(shape.op);
    for (const size_t operand : shape.operands) total += code_size(shapes_[operand]);
    return total;
  }

  void mark_indices(const TreeShape& shape, std::vector<bool>& is_index) const {
    if (shape.operands.empty()) is_index.push_back(shape.op == Op::symbol);
    for (const size_t operand : shape.operands) mark_indices(shapes_[operand], is_index);
  }

  // A stencil's indices advance evenly but for its edges. Those get a loop of their own, which spares the
  // rest the tables.
  std::vector<std::vector<Leaves>> strided_groups(std::span<const Leaves> members,
                                                  const TreeShape& shape) const {
    // Most of a team would idle in the loops of the edges.
    if (builder_.layout().has_teams()) return {{members.begin(), members.end()}};
    std::vector<bool> is_index;
    mark_indices(shape, is_index);
    is_index.push_back(true);
    const auto keeps_stride = [&](size_t member) {
      for (size_t i = 0; i < is_index.size(); ++i)
        if (is_index[i] &&
            members[member][i] - members[member - 1][i] != members[member - 1][i] - members[member - 2][i])
          return false;
      return true;
    };
    std::vector<std::vector<Leaves>> groups(1);  // the first has all that fit no other
    for (size_t first = 0, end = 0; first < members.size(); first = end) {
      end = first + 2;
      while (end < members.size() && keeps_stride(end)) ++end;
      const bool is_regular = end - first >= smallest_strided_group;
      if (!is_regular) end = first + 1;
      std::vector<Leaves>& group = is_regular ? groups.emplace_back() : groups.front();
      group.insert(group.end(), members.begin() + first, members.begin() + end);
    }
    if (groups.size() > most_groups) return {{members.begin(), members.end()}};
    if (groups.front().empty()) groups.erase(groups.begin());
    return groups;
  }

  void emit_loop(const TreeShape& shape, const LocalArray<Real>& destination,
                 std::span<const Leaves> members) const {
    std::vector<std::vector<double>> columns(members.front().size());
    for (const Leaves& member : members)
      for (size_t i = 0; i < member.size(); ++i) columns[i].push_back(member[i]);
    const auto body = [&](Int member) {
      auto column = columns.cbegin();
      const StagedValue value = evaluate(shape, member, column);
      destination.set(look_up_index(*column, member), as_real(destination.type(), value));
    };
    members.size() > 1 ? independent_for(builder_, members.size(), body) : body(int32(builder_, 0));
  }

  size_t intern(const TreeShape& shape) {
    const auto [found, is_new] = shape_numbers_.try_emplace(shape, shapes_.size());
    if (is_new) shapes_.push_back(shape);
    return found->second;
  }

  size_t number_of(const LocalArray<Real>& array) {
    const size_t number =
        std::ranges::find(arrays_, array.storage(), &LocalArray<Real>::storage) - arrays_.begin();
    if (number == arrays_.size()) arrays_.push_back(array);
    return number;
  }

  Tree element(const LocalArray<Real>& array, size_t index, int level) {
    return {intern({Op::symbol, array.type(), number_of(array)}), {static_cast<double>(index)}, level};
  }

  Tree tree_of(Expr node, Type wanted) {
    if (node.constant()) return {intern({Op::constant, wanted}), {*node.constant()}};
    if (!computation_.is_leaf(node)) return trees_.at(node);
    const VecElement found = computation_.locate(node, wanted);
    return element(found.vector->in_memory(), found.index, 0);
  }

  Tree grow(Expr node) {
    TreeShape shape{node.op(), computation_.type_of(node)};
    std::vector<Tree> operands;
    for (const Expr operand : node.operands()) operands.push_back(tree_of(operand, shape.type));
    if ((is_commutative(node.op()) || node.op() == Op::fma) &&
        std::tie(operands[1].shape, operands[1].leaves) < std::tie(operands[0].shape, operands[0].leaves))
      std::swap(operands[0], operands[1]);
    Tree tree{.size = 1};
    for (const Tree& operand : operands) {
      shape.operands.push_back(operand.shape);
      tree.leaves.insert(tree.leaves.end(), operand.leaves.begin(), operand.leaves.end());
      tree.level = std::max(tree.level, operand.level);
      tree.size += operand.size;
    }
    tree.shape = intern(shape);
    return tree;
  }

  // Schedules the tree, and returns the leaf that stands for it.
  Tree store(Tree tree, const LocalArray<Real>& array, size_t index) {
    tree.leaves.push_back(static_cast<double>(index));
    loops_[{tree.level, tree.shape, number_of(array)}].push_back(std::move(tree.leaves));
    return element(array, index, tree.level + 1);
  }

  StagedValue evaluate(const TreeShape& shape, Int member,
                       std::vector<std::vector<double>>::const_iterator& column) const {
    if (shape.op == Op::symbol) return arrays_[shape.array][look_up_index(*column++, member)];
    if (shape.op == Op::constant) {
      const std::vector<double>& values = *column++;
      const bool differs = std::ranges::adjacent_find(values, std::not_equal_to()) != values.end();
      return differs ? ConstantTable<Real>(builder_, shape.type, values)[member]
                     : real(builder_, shape.type, values[0]);
    }
    std::vector<StagedValue> operands;
    operands.reserve(shape.operands.size());
    for (const size_t operand : shape.operands)
      operands.push_back(evaluate(shapes_[operand], member, column));
    return evaluate_node(shape.op, shape.type, operands);
  }

  const Computation& computation_;
  Builder& builder_;
  LocalArray<Real> working_;
  LocalArray<Real> f64_;
  std::vector<LocalArray<Real>> arrays_;
  std::vector<TreeShape> shapes_;
  std::map<TreeShape, size_t> shape_numbers_;
  ExprMap<Tree> trees_;
  // By level, shape and destination: each tree's leaves, and last the index that it is stored at.
  std::map<std::tuple<int, size_t, size_t>, std::vector<Leaves>> loops_;
};

std::unique_ptr<LoopRoller> best_roller(const Computation& computation, const LocalArray<Real>& results) {
  std::unique_ptr<LoopRoller> best;
  for (const int largest_tree : tree_sizes) {
    auto roller = std::make_unique<LoopRoller>(computation, results, largest_tree);
    if (!best || roller->code_size() < best->code_size()) best = std::move(roller);
    if (best->code_size() <= short_code) break;
  }
  return best;
}

}  // namespace

void evaluate_rolled(const Computation& computation, const LocalArray<Real>& results) {
  best_roller(computation, results)->emit();
}

size_t rolled_code_size(const Computation& computation, const LocalArray<Real>& results) {
  return best_roller(computation, results)->code_size();
}

}  // namespace odec::numerics
