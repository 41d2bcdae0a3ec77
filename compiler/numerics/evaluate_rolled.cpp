// Loop rolling. The graph is cut into small trees, at the nodes that several others use. Trees that have the
// same shape and do not wait for one another become one loop, which finds its leaves and its literals in
// tables. The tree of an array has those tables from the start.
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <numeric>
#include <utility>

#include "compiler/numerics/evaluate.h"
#include "compiler/numerics/index_table.h"
#include "compiler/symbolic/arrays.h"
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
// Unrolling may add this many operations to spare a loop, which LLVM takes far longer to compile.
constexpr size_t loop_overhead = 32;

// The value of a literal, or the index of an element.
struct TreeLeaf {
  double first;
  const double* column = nullptr;  // one for each element, where they differ

  double at(size_t place) const { return column ? column[place] : first; }
  auto operator<=>(const TreeLeaf& other) const { return first <=> other.first; }
  bool operator==(const TreeLeaf& other) const { return first == other.first; }
};

// For each leaf of a loop's tree and last for the index that it is stored at: its value in each turn.
using LeafColumns = std::vector<std::vector<double>>;

struct TreeShape {
  Op op;             // Op::constant for a literal, Op::symbol for an element of `array`
  Type type;         // of the operation or the literal
  size_t array = 0;  // an index into LoopRoller::arrays_
  std::vector<size_t> operands;

  auto operator<=>(const TreeShape&) const = default;
};

struct Tree {
  size_t shape = 0;
  std::vector<TreeLeaf> leaves;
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
      const Type type = computation.type_of(node);
      Tree tree = node.op() == Op::element ? elements(node)
                  : node.op() == Op::array ? side_by_side(node.operands(), type)
                                           : grow(node);
      if (tree.size > 0 && (uses.at(node) > 1 || tree.size > largest_tree ||
                            std::cmp_greater(cost_of(node.op()), largest_tree)))
        tree = store(tree, temporaries(type), new_places(type, count_elements(node)), count_elements(node));
      trees_[node] = std::move(tree);
    }
    for (size_t i = 0; i < computation.roots.size(); ++i) {
      const auto places = computation.places.empty() ? std::span<const size_t>(&i, 1) : computation.places[i];
      store(tree_of(computation.roots[i], computation.type), results, leaf_of({places.begin(), places.end()}),
            places.size());
    }
  }

  // A team unrolls its loops, beside which a lone tree, as at a stencil's edge, counts for little.
  size_t code_size() const {
    constexpr size_t lone_trees_per_loop = 6;
    size_t total = 0;
    for (const auto& [key, columns] : loops_) {
      const bool is_light = columns.back().size() == 1 && builder_.layout().has_teams();
      total += code_size(shapes_[std::get<1>(key)]) / (is_light ? lone_trees_per_loop : 1);
    }
    return total;
  }

  void emit() const {
    std::vector<Loop> loops;
    size_t with_tables = 0;  // operations
    for (const auto& [key, columns] : loops_) {
      const auto& [level, shape, array] = key;
      for (LeafColumns& group : strided_groups(columns, shapes_[shape])) {
        const Loop& loop = loops.emplace_back(shapes_[shape], arrays_[array], std::move(group));
        if (needs_tables(loop)) with_tables += loop.turns() * code_size(loop.shape);
      }
    }
    for (const Loop& loop : loops) {
      const bool is_short = (loop.turns() - 1) * code_size(loop.shape) <= loop_overhead;
      const bool spares_tables = with_tables <= computation_.most_unrolled_operations && needs_tables(loop);
      if (loop.turns() > 1 && (builder_.layout().has_teams() || !(is_short || spares_tables)))
        independent_for(builder_, loop.turns(), [&](Int turn) { emit_turn(loop, turn); });
      else
        for (size_t turn = 0; turn < loop.turns(); ++turn) emit_turn(loop, int32(builder_, turn));
    }
  }

 private:
  struct Loop {
    const TreeShape& shape;
    const LocalArray<Real>& destination;
    LeafColumns columns;

    size_t turns() const { return columns.back().size(); }
  };

  size_t code_size(const TreeShape& shape) const {
    size_t total = shape.operands.empty() ? 2 : cost_of(shape.op);
    for (const size_t operand : shape.operands) total += code_size(shapes_[operand]);
    return total;
  }

  void mark_indices(const TreeShape& shape, std::vector<bool>& is_index) const {
    if (shape.operands.empty()) is_index.push_back(shape.op == Op::symbol);
    for (const size_t operand : shape.operands) mark_indices(shapes_[operand], is_index);
  }

  std::vector<bool> index_columns(const TreeShape& shape) const {
    std::vector<bool> is_index;
    mark_indices(shape, is_index);
    is_index.push_back(true);
    return is_index;
  }

  bool needs_tables(const Loop& loop) const {
    const std::vector<bool> is_index = index_columns(loop.shape);
    for (size_t i = 0; i < is_index.size(); ++i)
      if (is_index[i] && needs_table(loop.columns[i])) return true;
    return false;
  }

  // A stencil's indices advance evenly but for its edges. Those get a loop of their own, which spares the
  // rest the tables.
  std::vector<LeafColumns> strided_groups(const LeafColumns& columns, const TreeShape& shape) const {
    // Most of a team would idle in the loops of the edges.
    if (builder_.layout().has_teams()) return {columns};
    const std::vector<bool> is_index = index_columns(shape);
    const auto keeps_stride = [&](size_t turn) {
      for (size_t i = 0; i < is_index.size(); ++i)
        if (is_index[i] &&
            columns[i][turn] - columns[i][turn - 1] != columns[i][turn - 1] - columns[i][turn - 2])
          return false;
      return true;
    };
    const size_t turns = columns.back().size();
    std::vector groups(1, LeafColumns(columns.size()));  // the first has all that fit no other
    for (size_t first = 0, end = 0; first < turns; first = end) {
      end = first + 2;
      while (end < turns && keeps_stride(end)) ++end;
      const bool is_regular = end - first >= smallest_strided_group;
      if (!is_regular) end = first + 1;
      LeafColumns& group = is_regular ? groups.emplace_back(columns.size()) : groups.front();
      for (size_t i = 0; i < columns.size(); ++i)
        group[i].insert(group[i].end(), columns[i].begin() + first, columns[i].begin() + end);
      if (groups.size() > most_groups) return {columns};
    }
    if (groups.front().back().empty()) groups.erase(groups.begin());
    return groups;
  }

  void emit_turn(const Loop& loop, Int turn) const {
    auto column = loop.columns.cbegin();
    const StagedValue value = evaluate(loop.shape, turn, column);
    loop.destination.set(look_up_index(*column, turn), as_real(loop.destination.type(), value));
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

  TreeLeaf leaf_of(std::vector<double> column) {
    if (column.size() == 1) return {column.front()};
    return {column.front(), columns_.emplace_back(std::move(column)).data()};
  }

  const LocalArray<Real>& temporaries(Type type) const { return type == working_.type() ? working_ : f64_; }

  TreeLeaf new_places(Type type, size_t count) {
    std::vector<double> places(count);
    for (double& place : places) place = static_cast<double>(temporaries(type).grow());
    return leaf_of(std::move(places));
  }

  Tree read(const LocalArray<Real>& array, TreeLeaf index, int level) {
    return {intern({Op::symbol, array.type(), number_of(array)}), {index}, level};
  }

  Tree tree_of(Expr node, Type wanted) {
    if (node.constant()) return {intern({Op::constant, wanted}), {{*node.constant()}}};
    if (node.op() == Op::numbers)
      return {intern({Op::constant, wanted}), {{node.numbers().front(), node.numbers().data()}}};
    if (!computation_.is_leaf(node)) return trees_.at(node);
    if (node.length() > 0) {
      ExprMap<Tree>& known = fixed_arrays_[wanted];
      if (!known.contains(node)) known[node] = side_by_side(spread_arrays(std::span(&node, 1)), wanted);
      return known.at(node);
    }
    const VecElement found = computation_.locate(node, wanted);
    return read(found.vector->in_memory(), {static_cast<double>(found.index)}, 0);
  }

  // Trees of different shapes are first stored in one array.
  Tree side_by_side(std::span<const Expr> items, Type type) {
    Tree whole = tree_of(items.front(), type);
    LeafColumns columns(whole.leaves.size());
    bool are_alike = true;
    for (const Expr item : items) {
      const Tree tree = tree_of(item, type);
      whole.level = std::max(whole.level, tree.level);
      are_alike = are_alike && tree.shape == whole.shape;
      for (size_t i = 0; are_alike && i < columns.size(); ++i) columns[i].push_back(tree.leaves[i].first);
    }
    if (are_alike) {
      for (size_t i = 0; i < columns.size(); ++i) whole.leaves[i] = leaf_of(std::move(columns[i]));
      return whole;
    }
    const TreeLeaf places = new_places(type, items.size());
    for (size_t k = 0; k < items.size(); ++k)
      store(tree_of(items[k], type), temporaries(type), {places.at(k)});
    return read(temporaries(type), places, whole.level + 1);
  }

  Tree elements(Expr node) {
    Tree tree = trees_.at(node[1]);
    for (TreeLeaf& leaf : tree.leaves) {
      if (node.length() == 0) leaf = {leaf.at(place_read(node, 0))};
      if (!leaf.column) continue;
      std::vector<double> column(node.length());
      for (size_t k = 0; k < column.size(); ++k) column[k] = leaf.at(place_read(node, k));
      leaf = leaf_of(std::move(column));
    }
    return tree;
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
      tree.leaves.append_range(operand.leaves);
      tree.level = std::max(tree.level, operand.level);
      tree.size += operand.size;
    }
    tree.shape = intern(shape);
    return tree;
  }

  // Schedules the tree for so many elements, and returns the leaf that stands for it.
  Tree store(const Tree& tree, const LocalArray<Real>& array, TreeLeaf index, size_t count = 1) {
    LeafColumns& columns = loops_[{tree.level, tree.shape, number_of(array)}];
    columns.resize(tree.leaves.size() + 1);
    for (size_t i = 0; i < columns.size(); ++i)
      for (size_t k = 0; k < count; ++k)
        columns[i].push_back((i < tree.leaves.size() ? tree.leaves[i] : index).at(k));
    return read(array, index, tree.level + 1);
  }

  StagedValue evaluate(const TreeShape& shape, Int member, LeafColumns::const_iterator& column) const {
    if (shape.op == Op::symbol) return arrays_[shape.array][look_up_index(*column++, member)];
    if (shape.op == Op::constant) {
      const std::vector<double>& values = *column++;
      if (member.constant()) return real(builder_, shape.type, values[*member.constant()]);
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
  std::map<Type, ExprMap<Tree>> fixed_arrays_;
  std::deque<std::vector<double>> columns_;  // of the trees' leaves
  // By level, shape and destination.
  std::map<std::tuple<int, size_t, size_t>, LeafColumns> loops_;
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
