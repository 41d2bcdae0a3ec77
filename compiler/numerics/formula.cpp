#include "compiler/numerics/formula.h"

#include <algorithm>

#include "compiler/numerics/matrix_products.h"
#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/balance.h"
#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/schedule.h"
#include "compiler/symbolic/traverse.h"

namespace odec::numerics {
namespace {

Computation computation_of(std::vector<Expr> roots, const ExprSet& variables, Type type) {
  ExprSet computed = dependent_operations(roots, variables);
  return {std::move(roots), type, std::move(computed)};
}

Computation simplified(std::span<const Expr> outputs, const ExprSet& variables, Expr time, Type type,
                       symbolic::Rounding rounding) {
  return computation_of(simplify(outputs, variables, time, rounding), variables, type);
}

// A quotient of times is worth its cost, since it is often taken modulo a period.
bool is_cheap_in_f64(Op op) {
  return traits(op).cost <= symbolic::Cost::instruction || op == Op::divide || op == Op::modulo;
}

// The cheap operations whose varying operands are all in f64 already.
ExprSet f64_nodes(const Computation& computation, const ExprSet& variables, ExprSet in_f64) {
  const auto is_in_working_precision = [&](Expr e) {
    return !in_f64.contains(e) && (computation.computed.contains(e) || variables.contains(e));
  };
  for (const Expr node : post_order(computation.roots))
    if (!computation.is_leaf(node) && is_cheap_in_f64(node.op()) &&
        std::ranges::none_of(node.operands(), is_in_working_precision))
      in_f64.insert(node);
  return in_f64;
}

// The roots, and then the sources. The products' rows join the variables.
std::vector<Expr> with_sources(const WithProducts& found, ExprSet& variables) {
  std::vector<Expr> all = found.roots;
  for (const DenseProduct& product : found.products) {
    all.append_range(product.sources);
    variables.insert(product.rows.begin(), product.rows.end());
  }
  return all;
}

bool needs_loops(const Computation& computation) {
  return std::ranges::any_of(computation.computed,
                             [](Expr e) { return e.op() == Op::dot || e.op() == Op::element; });
}

bool should_roll(const Layout& layout, size_t cost, size_t longest_vector) {
  if (!layout.is_rolled(longest_vector)) return cost > layout.most_straight_operations;
  // Every thread of a team would run all of straight-line code.
  return cost >
         (layout.has_teams() ? layout.longest_unrolled_vector : layout.most_straight_operations_on_arrays);
}

// Where a team has to read the copies from memory, the vectors themselves can stay in its registers. The
// branch is always taken, and lets the copies of all calls share their memory.
void with_copies(const std::vector<Vec>& vectors, const std::function<void(const std::vector<Vec>&)>& use) {
  if_(lane_count(vectors.front().builder()) > 0, [&] {
    std::vector<Vec> copies;
    copies.reserve(vectors.size());
    for (const Vec& vector : vectors) copies.emplace_back(VecVar(vector).elements());
    use(copies);
  });
}

}  // namespace

EvaluationCost evaluation_cost(std::span<const Expr> outputs, std::span<const Expr> variables, Expr time) {
  ExprSet varying(variables.begin(), variables.end());
  varying.insert(time);
  // What becomes loops needs no exact count, and has its values in memory.
  if (const Computation written = computation_of(group_elements(outputs).roots, varying, Type::f64);
      written.computed.size() > Layout().most_straight_operations || symbolic::has_arrays(outputs))
    return {static_cast<double>(written.cost()), static_cast<double>(variables.size())};
  const Computation computation = simplified(outputs, varying, time, Type::f64, symbolic::Rounding::free);
  const std::vector<size_t> alive =
      live_values(schedule(computation.roots, computation.computed), computation.roots);
  return {static_cast<double>(computation.cost()), alive.empty() ? 0.0 : std::ranges::max(alive)};
}

Environment::Environment(Builder& builder, Type real, Expr time, std::vector<Expr> inputs,
                         std::span<const DiscreteGroup> discrete)
    : builder_(builder),
      time_(time),
      inputs_(std::move(inputs)),
      working_{Vec(LocalArray<Real>(builder, real, 0))},
      f64_{Vec(LocalArray<Real>(builder, Type::f64, 0))},
      tables_{Vec(LocalArray<Real>(builder, Type::f64, 0))} {
  for (const DiscreteGroup& group : discrete) add_discrete(group);
}

VecElement Environment::locate(Expr leaf, Type wanted) {
  if (const auto discrete = discrete_.find(leaf); discrete != discrete_.end()) return discrete->second;
  Hoisted& hoisted = wanted == working_.type() ? working_ : f64_;
  if (!hoisted.indices.contains(leaf)) {
    hoisted.indices[leaf] = hoisted.values.in_memory().grow();
    hoisted.expressions.push_back(leaf);
  }
  return {&hoisted.values, hoisted.indices.at(leaf)};
}

const VecVar& Environment::add_discrete(const DiscreteGroup& group) {
  const VecVar& variable = variables_.emplace_back(builder_, group.type, group.symbols.size());
  const Vec& view = views_.emplace_back(variable.elements());
  for (size_t i = 0; i < group.symbols.size(); ++i) discrete_[group.symbols[i]] = {&view, i};
  return variable;
}

MatrixBuffer Environment::matrix_buffer() const {
  return [this] { return Pointer<Real>{matrices_.value().get(), real_type()}; };
}

Real Environment::constant(Expr invariant, Type type) {
  if (invariant.constant()) return real(builder_, type, *invariant.constant());
  const VecElement element = locate(invariant, type);
  return (*element.vector)[element.index];
}

Environment::Table Environment::table(std::span<const Expr> invariants) {
  if (std::ranges::all_of(invariants, [](Expr e) { return e.constant().has_value(); })) {
    std::vector<double> numbers;
    for (const Expr e : invariants) numbers.push_back(*e.constant());
    return [table = ConstantTable<Real>(builder_, Type::f64, numbers)](Int i) { return table[i]; };
  }
  const LocalArray<Real> all = tables_.values.in_memory();
  const size_t first = all.size();
  for (const Expr e : invariants) {
    all.grow();
    tables_.expressions.push_back(e);
  }
  return [all, first](Int i) { return all[i + first]; };
}

Vec Environment::load(const Vec& inputs, std::span<const Expr> more) {
  std::vector<Expr> roots(more.begin(), more.end());
  for (const Hoisted* hoisted : {&working_, &f64_, &tables_}) roots.append_range(hoisted->expressions);
  roots = expand_whole_powers(roots);

  ExprMap<size_t> places;
  for (const Expr input : inputs_) places.emplace(input, places.size());
  Vec source = inputs;
  const WithProducts found = extract_matrix_products(roots, [](Expr) { return true; });
  ExprSet variables(inputs_.begin(), inputs_.end());
  const std::vector<Expr> all = with_sources(found, variables);
  Computation computation = computation_of(all, variables, Type::f64);
  computation.roots = found.roots;
  computation.locate = [&](Expr leaf, Type) { return VecElement{&source, places.at(leaf)}; };
  Vec values;
  if (!found.products.empty() || needs_loops(computation) ||
      should_roll(builder_.layout(), computation.cost() + roots.size(), more.size())) {
    if (found.products.empty()) {
      roots = balance_long_chains(roots, computation.computed);
      computation.computed = dependent_operations(roots, variables);
      computation.roots = roots;
    }
    source = Vec(inputs.in_memory());
    values = Vec(LocalArray<Real>(builder_, Type::f64, roots.size()));
    evaluate_with_products(computation, found.products, matrix_buffer(), values.in_memory());
  } else {
    computation.order = schedule(roots, computation.computed);
    values = evaluate_straight(builder_, computation);
  }

  // One by one unless there are very many: a computed index would put them all in memory.
  size_t first = more.size();
  for (const Hoisted* hoisted : {&working_, &f64_, &tables_}) {
    const auto keep = [&](Int i) {
      hoisted->values.in_memory().set(i, to_real(hoisted->type(), values[i + first]));
    };
    if (hoisted->expressions.size() > builder_.layout().most_straight_operations_on_arrays &&
        builder_.layout().is_rolled(values.size()))
      for_(builder_, hoisted->expressions.size(), keep);
    else
      for (size_t i = 0; i < hoisted->expressions.size(); ++i) keep(int32(builder_, i));
    first += hoisted->expressions.size();
  }
  return values.slice(0, more.size());
}

Formula::Formula(Environment& environment, std::span<const Expr> written, Signature signature)
    : environment_(environment), size_(written.size()) {
  std::vector<Expr> outputs(written.begin(), written.end());
  if (environment.separate_past)
    past_values_ = environment.separate_past(outputs, signature.arguments, signature.calls);
  Builder& builder = environment.builder();
  const Layout& layout = builder.layout();
  std::vector<Type> types(signature.arguments.size(), environment.real_type());
  signature.arguments.push_back({environment.time()});
  types.push_back(Type::f64);

  ExprSet variables, in_f64{environment.time()};
  size_t longest = 0;
  for (size_t argument = 0; argument < signature.arguments.size(); ++argument) {
    const std::vector<Expr>& symbols = signature.arguments[argument];
    for (size_t i = 0; i < symbols.size(); ++i) places_[symbols[i]] = {argument, i};
    variables.insert(symbols.begin(), symbols.end());
    longest = std::max(longest, symbols.size());
  }
  for (const auto& [symbol, element] : environment.discrete_) {
    variables.insert(symbol);
    if (element.vector->type() == Type::f64) in_f64.insert(symbol);
  }
  const Type type = signature.result == Type::none ? environment.real_type() : signature.result;
  symbolic::GroupedElements grouped = group_elements(outputs);
  computation_ = simplified(grouped.roots, variables, environment.time(), type, signature.rounding);

  const size_t size = cost() + outputs.size();
  const bool rolls =
      should_roll(layout, size, longest) || needs_loops(computation_) || !grouped.places.empty();
  if (rolls)
    prepare_loops(std::move(variables), std::move(in_f64));
  else
    computation_.in_f64 = f64_nodes(computation_, variables, std::move(in_f64));
  computation_.places = std::move(grouped.places);
  if (!signature.is_rare) computation_.most_unrolled_operations = layout.most_unrolled_irregular_operations;
  const bool is_inlined =
      signature.is_rare ? size <= layout.most_rare_inlined_operations
                        : signature.calls == 1 || size * signature.calls <= layout.most_inlined_operations;
  if (!rolls) computation_.order = schedule(computation_.roots, computation_.computed);
  if (!rolls && is_inlined) return;

  types.push_back(type);
  for (size_t i = 0; i < types.size(); ++i)
    buffers_.emplace_back(builder, types[i],
                          i < signature.arguments.size() ? signature.arguments[i].size() : outputs.size());
  if (rolls && layout.has_teams() && products_.empty()) {
    // A team keeps the results of inlined loops in its registers.
    const std::vector<Vec> arguments(buffers_.begin(), buffers_.end());
    if (rolled_code_size(bound_to(arguments), buffers_.back()) <= layout.most_inlined_loop_operations) return;
  }
  routine_.emplace(builder, types, [&](Routine::Arrays arrays) {
    const std::vector<Vec> arguments(arrays.begin(), arrays.end());
    if (rolls)
      return evaluate_with_products(bound_to(arguments), products_, environment.matrix_buffer(),
                                    arrays.back());
    const Vec results = evaluate_straight(builder, bound_to(arguments));
    for (size_t i = 0; i < results.size(); ++i) arrays.back().set(i, results[i]);
  });
}

void Formula::prepare_loops(ExprSet variables, ExprSet in_f64) {
  WithProducts found =
      extract_matrix_products(computation_.roots, [&](Expr e) { return computation_.computed.contains(e); });
  if (found.products.empty()) found = find_dense_products(computation_.roots, variables);
  std::vector<Expr> all = with_sources(found, variables);
  products_ = std::move(found.products);
  all = balance_long_chains(all, dependent_operations(all, variables));
  computation_ = computation_of(all, variables, computation_.type);
  computation_.in_f64 = f64_nodes(computation_, variables, std::move(in_f64));

  computation_.roots.resize(found.roots.size());
  auto next = all.begin() + std::ssize(found.roots);
  for (DenseProduct& product : products_)
    for (Expr& source : product.sources) source = *next++;
}

Computation Formula::bound_to(const std::vector<Vec>& arguments) const {
  Computation bound = computation_;
  bound.locate = [this, &arguments](Expr leaf, Type wanted) {
    const auto place = places_.find(leaf);
    if (place == places_.end()) return environment_.locate(leaf, wanted);
    return VecElement{&arguments[place->second.first], place->second.second};
  };
  return bound;
}

Vec Formula::operator()(Real time, const std::vector<Vec>& arguments) const {
  Builder& builder = environment_.builder();
  std::vector<Vec> all = arguments;
  if (past_values_) all.push_back(past_values_(time, arguments));
  all.emplace_back(builder, Type::f64, std::vector{time});
  if (buffers_.empty()) return evaluate_straight(builder, bound_to(all));

  if (!routine_) {
    const LocalArray<Real> results(builder, computation_.type, size_);
    with_copies(all, [&](const std::vector<Vec>& copies) { evaluate_rolled(bound_to(copies), results); });
    return Vec(results).map([&](Int i) { return results[i]; });
  }

  // Long vectors are passed where they are, unless a team would rather keep them in its registers.
  const auto is_copied = [&](size_t size) {
    return !builder.layout().is_rolled(size) || builder.layout().has_teams();
  };
  std::vector<LocalArray<Real>> arrays = buffers_;
  for (size_t i = 0; i < all.size(); ++i) {
    if (is_copied(all[i].size()))
      each(builder, all[i].size(), [&](Int j) { arrays[i].set(j, all[i][j]); });
    else
      arrays[i] = all[i].in_memory();
  }
  if (!is_copied(size_)) arrays.back() = LocalArray<Real>(builder, computation_.type, size_);
  (*routine_)(arrays);
  const Vec results(arrays.back());
  return is_copied(size_) ? results.map([&](Int i) { return results[i]; }) : results;
}

}  // namespace odec::numerics
