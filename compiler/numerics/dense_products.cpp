#include "compiler/numerics/dense_products.h"

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>

#include "compiler/numerics/index_table.h"
#include "compiler/symbolic/balance.h"
#include "compiler/symbolic/traverse.h"

namespace odec::numerics {
namespace {

// Below these, the loops of a product cost more than they save.
constexpr size_t least_rows = 16, least_terms = 16;
// A sum joins a matrix if it shares this much of its terms with it, and the matrix must be this full.
constexpr double least_density = 0.5;
// A term that is in fewer than this share of the sums stays outside the matrix.
constexpr double least_column_density = 0.1;
// One pass over the sums takes so many sources of so many products, whose values stay in registers.
constexpr size_t most_sources_in_pass = 10, most_products_at_once = 4, most_values_in_pass = 20;

// A part of a long sum: factor * the sum of weight*source.
struct ProductRow {
  Expr sum;
  Expr factor;
  ExprMap<double> weights;
  int depth = 0;  // how many long sums lie below it, in the longest chain
};

struct DenseBlock {
  int depth;
  ExprMap<size_t> sources;  // with the number of rows that have each
  std::vector<const ProductRow*> rows;
};

struct ScaledProduct {
  double weight;
  Expr value;
};

// A weight goes into a difference of products, as which sin(a - b) comes. Those are rounded before they
// cancel anyway, whereas a plain difference would lose digits.
std::vector<ScaledProduct> monomials_of(const symbolic::LongSum& sum) {
  std::vector<ScaledProduct> monomials;
  for (const auto& [term, is_subtracted] : sum.terms) {
    const bool has_weight = term.op() == Op::multiply && term[0].constant();
    double weight = (is_subtracted ? -1 : 1) * (has_weight ? *term[0].constant() : 1);
    Expr value = has_weight ? term[1] : term;
    if (value.op() == Op::negate) std::tie(weight, value) = std::pair(-weight, value[0]);
    const bool is_pair = (value.op() == Op::add || value.op() == Op::subtract) &&
                         value[0].op() == Op::multiply && value[1].op() == Op::multiply;
    if (is_pair) monomials.push_back({value.op() == Op::add ? weight : -weight, value[1]});
    monomials.push_back({weight, is_pair ? value[0] : value});
  }
  return monomials;
}

// A row for each factor that many terms share, and one with the factor 1 for all other terms.
std::vector<ProductRow> split_into_rows(const symbolic::LongSum& sum) {
  const std::vector<ScaledProduct> monomials = monomials_of(sum);
  ExprMap<size_t> counts;
  for (const auto& [_, value] : monomials)
    if (value.op() == Op::multiply)
      for (const Expr factor : value.operands()) ++counts[factor];
  ExprMap<ExprMap<double>> by_factor;
  for (const auto& [weight, value] : monomials) {
    const bool is_product = value.op() == Op::multiply;
    const int shared = is_product && counts.at(value[1]) > counts.at(value[0]) ? 1 : 0;
    if (is_product && counts.at(value[shared]) >= least_terms)
      by_factor[value[shared]][value[1 - shared]] += weight;
    else
      by_factor[value.graph().constant(1)][value] += weight;
  }
  std::vector<ProductRow> rows;
  for (const auto& [factor, weights] : by_factor) {
    ProductRow& row = rows.emplace_back(sum.top, factor);
    for (const auto& [source, weight] : weights)
      if (weight != 0) row.weights[source] = weight;
  }
  return rows;
}

// Operands come before their users.
std::vector<ProductRow> find_rows(std::span<const Expr> roots, const ExprSet& varying) {
  ExprMap<std::vector<ProductRow>> by_sum;
  for (const symbolic::LongSum& sum : symbolic::long_sums(roots, varying, least_terms))
    if (sum.top.length() == 0) by_sum[sum.top] = split_into_rows(sum);
  std::vector<ProductRow> rows;
  if (by_sum.empty()) return rows;
  ExprMap<int> depths;
  for (const Expr node : post_order(roots)) {
    int depth = 0;
    for (const Expr operand : node.operands()) depth = std::max(depth, depths.at(operand));
    const auto found = by_sum.find(node);
    depths[node] = found == by_sum.end() ? depth : depth + 1;
    if (found == by_sum.end()) continue;
    for (ProductRow& row : found->second) rows.emplace_back(std::move(row)).depth = depth;
  }
  return rows;
}

// Sums of one depth do not depend on one another.
std::vector<DenseBlock> group_into_blocks(const std::vector<ProductRow>& rows) {
  std::vector<DenseBlock> blocks;
  ExprMap<size_t> latest_block;  // of each source
  for (const ProductRow& row : rows) {
    if (row.weights.size() < least_terms) continue;
    std::map<size_t, size_t> shared;
    for (const auto& [source, _] : row.weights)
      if (latest_block.contains(source)) ++shared[latest_block.at(source)];
    const auto fitting = std::ranges::find_if(shared, [&](const auto& count) {
      return blocks[count.first].depth == row.depth && count.second >= least_density * row.weights.size();
    });
    const size_t number = fitting == shared.end() ? blocks.size() : fitting->first;
    if (number == blocks.size()) blocks.push_back({row.depth});
    blocks[number].rows.push_back(&row);
    for (const auto& [source, _] : row.weights) {
      ++blocks[number].sources[source];
      latest_block[source] = number;
    }
  }
  for (DenseBlock& block : blocks) {
    ExprMap<size_t> common;
    for (const auto& [source, rows] : block.sources)
      if (rows >= least_column_density * block.rows.size()) common.emplace(source, rows);
    block.sources = std::move(common);
  }
  std::erase_if(blocks, [](const DenseBlock& block) {
    const size_t entries = std::ranges::fold_left(block.sources | std::views::values, size_t{0}, std::plus());
    return block.rows.size() < least_rows || block.sources.size() < least_terms ||
           entries < least_density * block.rows.size() * block.sources.size();
  });
  std::ranges::stable_sort(blocks, {}, &DenseBlock::depth);
  return blocks;
}

bool share_matrix(const DenseProduct& a, const DenseProduct& b) {
  return a.rows.size() == b.rows.size() && a.is_absolute == b.is_absolute && a.weights == b.weights &&
         a.row_offsets == b.row_offsets && a.source_offsets == b.source_offsets;
}

// Products with one matrix that do not need one another, in an order in which the groups can be computed.
std::vector<std::vector<const DenseProduct*>> group_by_matrix(std::span<const DenseProduct> products) {
  std::vector<std::vector<const DenseProduct*>> groups;
  ExprMap<size_t> group_of_row;
  for (const DenseProduct& product : products) {
    size_t earliest = 0;
    for (const Expr node : post_order(product.sources))
      if (group_of_row.contains(node)) earliest = std::max(earliest, group_of_row.at(node) + 1);
    const auto fitting = std::find_if(groups.begin() + earliest, groups.end(), [&](const auto& group) {
      return group.size() < most_products_at_once && share_matrix(*group.front(), product);
    });
    const size_t number = fitting - groups.begin();
    if (number == groups.size()) groups.emplace_back();
    groups[number].push_back(&product);
    for (const Expr row : product.rows) group_of_row[row] = number;
  }
  return groups;
}

// The matrix of `product` times each of the vectors, so that a weight is loaded once for all.
std::vector<LocalArray<Real>> multiply(const DenseProduct& product, const MatrixBuffer& matrices,
                                       std::span<const LocalArray<Real>> vectors) {
  Builder& builder = vectors.front().builder();
  const Type type = vectors.front().type();
  const size_t rows = product.rows.size(), sources = product.sources.size(),
               per_pass = std::min(most_sources_in_pass, most_values_in_pass / vectors.size());
  std::optional<ConstantTable<Real>> literals;
  if (!product.weights.empty()) literals.emplace(builder, type, product.weights);
  const std::optional<Pointer<Real>> buffer = literals ? std::nullopt : std::optional(matrices());
  std::vector<LocalArray<Real>> sums;
  for (size_t v = 0; v < vectors.size(); ++v) sums.emplace_back(builder, type, rows);
  const auto pass = [&](Int first, size_t count) {
    std::vector<std::vector<Real>> values(vectors.size());
    std::vector<Pointer<Real>> columns;
    for (size_t k = 0; k < count; ++k) {
      for (size_t v = 0; v < vectors.size(); ++v) values[v].push_back(vectors[v][first + k]);
      if (buffer) columns.push_back(*buffer + look_up_index(product.source_offsets, first + k));
    }
    independent_for(builder, rows, [&](Int i) {
      const auto weight_of = [&](size_t k) {
        if (literals) return (*literals)[first * rows + i + k * rows];
        const Real entry = to_real(type, columns[k][look_up_index(product.row_offsets, i)]);
        return product.is_absolute ? abs(entry) : entry;
      };
      std::vector<Real> totals;
      for (const LocalArray<Real>& sum : sums) totals.push_back(sum[i]);
      for (size_t k = 0; k < count; ++k) {
        const Real weight = weight_of(k);
        for (size_t v = 0; v < vectors.size(); ++v) totals[v] = fma(weight, values[v][k], totals[v]);
      }
      for (size_t v = 0; v < vectors.size(); ++v) sums[v].set(i, totals[v]);
    });
  };
  independent_for(builder, rows, [&](Int i) {
    for (const LocalArray<Real>& sum : sums) sum.set(i, real(builder, type, 0));
  });
  if (sources >= per_pass)
    for_(builder, sources / per_pass, [&](Int number) { pass(number * per_pass, per_pass); });
  if (const size_t left = sources % per_pass; left > 0) pass(int32(builder, sources - left), left);
  return sums;
}

}  // namespace

WithProducts find_dense_products(std::span<const Expr> roots, const ExprSet& variables) {
  const std::vector<ProductRow> rows = find_rows(roots, dependent_operations(roots, variables));
  WithProducts found{{roots.begin(), roots.end()}};
  ExprMap<Expr> definitions;
  std::map<const ProductRow*, const DenseBlock*> block_of;
  const std::vector<DenseBlock> blocks = group_into_blocks(rows);
  for (const DenseBlock& block : blocks) {
    DenseProduct& product =
        found.products.emplace_back(block.sources | std::views::keys | std::ranges::to<std::vector>());
    // The first weight is made positive, so that the two products of sin(a - b) share their matrix.
    const double sign = block.rows.front()->weights.begin()->second < 0 ? -1 : 1;
    for (const ProductRow* row : block.rows) {
      const Expr part = sign * (row->factor * product.rows.emplace_back(row->sum.graph().symbol("row")));
      Expr& sum = definitions[row->sum];
      sum = sum ? sum + part : part;
      block_of[row] = &block;
    }
    for (const Expr source : product.sources)
      for (const ProductRow* row : block.rows)
        product.weights.push_back(row->weights.contains(source) ? sign * row->weights.at(source) : 0);
  }
  if (definitions.empty()) return found;

  for (const ProductRow& row : rows) {
    if (!definitions.contains(row.sum)) continue;
    Expr& sum = definitions.at(row.sum);
    for (const auto& [source, weight] : row.weights)
      if (!block_of.contains(&row) || !block_of.at(&row)->sources.contains(source))
        sum = sum + weight * (row.factor * source);
  }
  found.roots = expand_definitions(roots, definitions);
  for (DenseProduct& product : found.products)
    product.sources = expand_definitions(product.sources, definitions);
  return found;
}

void evaluate_with_products(const Computation& computation, std::span<const DenseProduct> products,
                            const MatrixBuffer& matrices, const LocalArray<Real>& results) {
  if (products.empty()) return evaluate_rolled(computation, results);
  Computation part = computation;
  part.places.clear();
  std::deque<Vec> arrays;
  ExprMap<VecElement> known;
  part.locate = [&](Expr leaf, Type wanted) {
    return known.contains(leaf) ? known.at(leaf) : computation.locate(leaf, wanted);
  };
  const auto remember = [&](std::span<const Expr> nodes, const LocalArray<Real>& array) {
    const Vec& values = arrays.emplace_back(array);
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (computation.in_f64.contains(nodes[i]) || nodes[i].constant()) continue;
      known[nodes[i]] = {&values, i};
      part.computed.erase(nodes[i]);
    }
  };
  for (const std::vector<const DenseProduct*>& group : group_by_matrix(products)) {
    std::vector<LocalArray<Real>> sources;
    for (const DenseProduct* product : group) {
      part.roots = product->sources;
      evaluate_rolled(part, sources.emplace_back(results.builder(), computation.type, part.roots.size()));
      remember(product->sources, sources.back());
    }
    const std::vector<LocalArray<Real>> sums = multiply(*group.front(), matrices, sources);
    for (size_t i = 0; i < group.size(); ++i) remember(group[i]->rows, sums[i]);
  }
  part.roots = computation.roots;
  part.places = computation.places;
  evaluate_rolled(part, results);
}

}  // namespace odec::numerics
