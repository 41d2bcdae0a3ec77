#include "compiler/integrate/reverse/quadrature_sums.h"

#include <algorithm>

#include "compiler/derive/adjoint.h"
#include "compiler/numerics/index_table.h"
#include "compiler/numerics/vec_stack.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

using OuterProduct = QuadratureSums::OuterProduct;

// Below these, the loops of an outer product cost more than they save.
constexpr size_t least_outer_columns = 8, least_outer_entries = 128;
// One pass over the columns takes several rows, whose factors at all nodes stay in registers.
constexpr size_t most_outer_rows_at_once = 4, most_outer_factors_at_once = 24;

class OuterProductFinder {
 public:
  OuterProductFinder(std::span<const Expr> integrands, std::span<const Expr> factors)
      : integrands_(integrands) {
    for (const Expr factor : factors) places_.emplace(factor, places_.size());
  }

  std::vector<OuterProduct> find() const {
    std::vector<OuterProduct> products;
    for (size_t name = 0; name < integrands_.size();) {
      const OuterProduct row = row_from(name);
      name = std::max(row.end(), name + 1);
      if (row.columns.size() < least_outer_columns) continue;
      if (!products.empty() && continues(products.back(), row))
        products.back().rows.append_range(row.rows);
      else
        products.push_back(row);
    }
    std::erase_if(products, [](const OuterProduct& product) {
      return product.rows.size() == 1 || product.end() - product.first_name < least_outer_entries;
    });
    return products;
  }

 private:
  static bool continues(const OuterProduct& product, const OuterProduct& row) {
    return product.end() == row.first_name && product.sign == row.sign && product.columns == row.columns;
  }

  struct Entry {
    double sign;
    std::array<size_t, 2> factors;
  };
  std::optional<Entry> entry(size_t name) const {
    if (name >= integrands_.size()) return std::nullopt;
    const bool is_negated = integrands_[name].op() == Op::negate;
    const Expr e = is_negated ? integrands_[name][0] : integrands_[name];
    if (e.op() != Op::multiply || !places_.contains(e[0]) || !places_.contains(e[1])) return std::nullopt;
    return Entry{is_negated ? -1.0 : 1.0, {places_.at(e[0]), places_.at(e[1])}};
  }

  // As many names from this one on as have a factor in common.
  OuterProduct row_from(size_t first) const {
    const std::optional<Entry> start = entry(first), second = entry(first + 1);
    if (!start || !second) return {first};
    const size_t common = start->factors[std::ranges::contains(second->factors, start->factors[0]) ? 0 : 1];
    OuterProduct row{first, start->sign, {common}};
    for (auto next = start; next && next->sign == row.sign && std::ranges::contains(next->factors, common);
         next = entry(row.end()))
      row.columns.push_back(next->factors[next->factors[0] == common ? 1 : 0]);
    return row;
  }

  std::span<const Expr> integrands_;
  ExprMap<size_t> places_;
};

// The weight joins one factor of a product, which other products may then share.
Expr weighted(Expr weight, Expr integrand) {
  if (integrand.op() == Op::negate) return -weighted(weight, integrand[0]);
  return integrand.op() == Op::multiply ? (weight * integrand[0]) * integrand[1] : weight * integrand;
}

}  // namespace

QuadratureSums::QuadratureSums(Run& run, QuadratureRule rule) : rule_(std::move(rule)) {
  const derive::Adjoint::Factored& factored = run.problem.adjoint->factored;
  products_ = OuterProductFinder(factored.integrands, factored.symbols).find();
  std::vector<double> others;
  auto product = products_.begin();
  for (size_t name = 0; name < factored.integrands.size(); ++name)
    if (product != products_.end() && name == product->first_name)
      name = (product++)->end() - 1;
    else if (!factored.integrands[name].is(0))
      others.push_back(static_cast<double>(name));
  make_parts(run, others);
}

void QuadratureSums::make_parts(Run& run, std::span<const double> names) {
  const derive::Adjoint::Factored& factored = run.problem.adjoint->factored;
  symbolic::Graph& graph = *run.problem.graph;
  std::vector<Expr> integrands, sums(names.size(), graph.constant(0));
  for (const double name : names) integrands.push_back(factored.integrands[static_cast<size_t>(name)]);
  const Expr length = graph.symbol("length");
  std::vector<std::vector<Expr>> arguments{{length}};
  std::vector<Expr> variables{length};
  for (size_t node = 0; node < rule_.nodes.size(); ++node) {
    ExprMap<Expr> at_node{{run.problem.time, run.problem.time + rule_.nodes[node] * length}};
    std::vector<Expr>& own = arguments.emplace_back();
    for (const Expr symbol : factored.symbols) at_node[symbol] = own.emplace_back(graph.symbol("factor"));
    variables.append_range(own);
    const std::vector<Expr> terms = substitute(integrands, at_node);
    for (size_t j = 0; j < sums.size(); ++j)
      sums[j] = sums[j] + weighted(rule_.weights[node] * length, terms[j]);
  }

  // Straight-line code keeps all results of a formula until its end, so it gets a few at a time. What they
  // share is still recorded once.
  constexpr size_t names_at_once = 16;
  const Layout& layout = run.builder.layout();
  const bool is_straight = !layout.is_rolled(factored.symbols.size()) &&
                           evaluation_cost(sums, variables, run.problem.time).operations + sums.size() <=
                               layout.most_straight_operations;
  const size_t part = is_straight ? names_at_once : sums.size();
  for (size_t first = 0; first < sums.size(); first += part) {
    const size_t count = std::min(part, sums.size() - first);
    parts_.emplace_back(std::vector(std::from_range, names.subspan(first, count)),
                        Formula(run.environment, std::span(sums).subspan(first, count), {arguments}));
  }
}

void QuadratureSums::add_product(const OuterProduct& product, const VecVar& gradient, Real length,
                                 std::span<const Vec> factors) const {
  Builder& builder = length.builder();
  const size_t nodes = factors.size(), rows = product.rows.size(), columns = product.columns.size();
  const VecStack u(builder, length.type(), rows, nodes), v(builder, length.type(), columns, nodes);
  for (size_t k = 0; k < nodes; ++k) {
    const Real weight = product.sign * rule_.weights[k] * length;
    const ConstantTable<Int> row_at(builder, Type::i32, product.rows),
        column_at(builder, Type::i32, product.columns);
    each(builder, rows, [&](Int i) { u.set(int32(builder, k), i, weight * factors[k][row_at[i]]); });
    each(builder, columns, [&](Int j) { v.set(int32(builder, k), j, factors[k][column_at[j]]); });
  }
  const auto pass = [&](Int first_row, size_t count) {
    std::vector<std::vector<Real>> of_rows(count);
    for (size_t i = 0; i < count; ++i)
      for (size_t k = 0; k < nodes; ++k) of_rows[i].push_back(u[int32(builder, k)][first_row + i]);
    const Int first_name = first_row * columns + product.first_name;
    independent_for(builder, columns, [&](Int j) {
      std::vector<Real> sums;
      for (size_t i = 0; i < count; ++i) sums.push_back(gradient.elements()[first_name + j + i * columns]);
      for (size_t k = 0; k < nodes; ++k) {
        const Real of_column = v[int32(builder, k)][j];
        for (size_t i = 0; i < count; ++i) sums[i] = fma(of_rows[i][k], of_column, sums[i]);
      }
      for (size_t i = 0; i < count; ++i) gradient.elements().set(first_name + j + i * columns, sums[i]);
    });
  };
  const size_t per_pass = std::min(most_outer_rows_at_once, most_outer_factors_at_once / nodes);
  if (rows >= per_pass)
    for_(builder, rows / per_pass, [&](Int number) { pass(number * per_pass, per_pass); });
  if (const size_t left = rows % per_pass; left > 0) pass(int32(builder, rows - left), left);
}

void QuadratureSums::add_to(const VecVar& gradient, const TimeStep& step,
                            std::span<const Vec> factors) const {
  Builder& builder = step.length.builder();
  for (const OuterProduct& product : products_) add_product(product, gradient, step.length, factors);
  std::vector<Vec> arguments{Vec(builder, step.length.type(), {step.length})};
  arguments.append_range(factors);
  for (const auto& [names, formula] : parts_) {
    const Vec sums = formula(step.start, arguments);
    each(builder, sums.size(), [&](Int j) {
      const Int name = look_up_index(names, j);
      gradient.elements().set(name, gradient.elements()[name] + sums[j]);
    });
  }
}

}  // namespace odec::integrate
