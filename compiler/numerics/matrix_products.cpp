#include "compiler/numerics/matrix_products.h"

#include <algorithm>
#include <map>

#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/traverse.h"

namespace odec::numerics {
namespace {

using symbolic::MatrixRow;

// Single entries are gathered by one loop: a product whose only source is 1.
bool is_entry(Expr dot) { return dot[1].op() == Op::component && dot[1][1].is(1); }

class Extractor {
 public:
  explicit Extractor(symbolic::Graph& graph) : graph_(graph), offsets_(matrix_offsets(graph)) {}

  // Returns the symbol that stands for it. Its vector has none of the products in it.
  Expr add(Expr dot) {
    const MatrixRow row = symbolic::row_of(dot);
    const size_t rows = graph_.matrices[row.matrix]->rows();
    const size_t per_row = row.is_transposed ? rows : 1, per_place = row.is_transposed ? 1 : rows;
    const Expr vector = is_entry(dot) ? graph_.constant(1) : dot[1];
    const auto [entry, is_new] =
        numbers_[vector].try_emplace({row.matrix, row.is_transposed, row.is_absolute}, products_.size());
    if (is_new) {
      DenseProduct& product = products_.emplace_back(DenseProduct{.is_absolute = row.is_absolute});
      for (const auto& [place, value] :
           is_entry(dot) ? std::vector<symbolic::Component>{{0, vector}} : symbolic::components_of(vector)) {
        product.sources.push_back(value);
        product.source_offsets.push_back(static_cast<double>(place * per_place));
      }
    }
    const double own_place = is_entry(dot) ? *dot[1][0].constant() * static_cast<double>(per_place) : 0;
    DenseProduct& product = products_[entry->second];
    product.row_offsets.push_back(static_cast<double>(offsets_[row.matrix] + row.row * per_row) + own_place);
    return product.rows.emplace_back(graph_.symbol("row"));
  }

  // With the rows in the order of the buffer, which mostly spares them a table.
  std::vector<DenseProduct> finish() && {
    for (DenseProduct& product : products_) {
      std::multimap<double, Expr> sorted;
      for (size_t i = 0; i < product.rows.size(); ++i)
        sorted.emplace(product.row_offsets[i], product.rows[i]);
      std::ranges::transform(sorted, product.row_offsets.begin(), [](const auto& row) { return row.first; });
      std::ranges::transform(sorted, product.rows.begin(), [](const auto& row) { return row.second; });
    }
    return std::move(products_);
  }

 private:
  symbolic::Graph& graph_;
  std::vector<size_t> offsets_;
  ExprMap<std::map<std::tuple<size_t, bool, bool>, size_t>> numbers_;  // by vector and matrix
  std::vector<DenseProduct> products_;
};

}  // namespace

std::vector<size_t> matrix_offsets(const symbolic::Graph& graph) {
  std::vector<size_t> offsets{0};
  for (const auto& matrix : graph.matrices) offsets.push_back(offsets.back() + matrix->entries.size());
  return offsets;
}

size_t product_cost(Expr dot) {
  const MatrixRow row = symbolic::row_of(dot);
  const symbolic::Matrix& matrix = *dot.graph().matrices[row.matrix];
  return row.is_transposed ? matrix.rows() : matrix.columns;
}

WithProducts extract_matrix_products(std::span<const Expr> roots,
                                     const std::function<bool(Expr)>& is_computed) {
  if (!symbolic::has_products(roots)) return {{roots.begin(), roots.end()}};
  Extractor extractor(roots.front().graph());
  std::vector<Expr> rest = rewrite(roots, [&](Expr original, Expr rebuilt) {
    if (!is_computed(original)) return original;
    return rebuilt.op() == Op::dot ? extractor.add(rebuilt) : rebuilt;
  });
  return {std::move(rest), std::move(extractor).finish()};
}

}  // namespace odec::numerics
