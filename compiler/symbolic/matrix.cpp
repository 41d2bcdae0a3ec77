#include "compiler/symbolic/matrix.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/errors.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

constexpr size_t max_written_terms = 1'000'000;

// A MatrixRow is one literal: from the lowest bits up, the row, the two flags and the matrix.
constexpr int row_bits = 32;

Expr joined(std::span<const Expr> parts) {
  const size_t half = parts.size() / 2;
  return half == 0 ? parts.front() : apply(Op::join, joined(parts.first(half)), joined(parts.subspan(half)));
}

Expr component(size_t place, Expr value) {
  return apply(Op::component, value.graph().constant(static_cast<double>(place)), value);
}

}  // namespace

size_t matrix_number(Graph& graph, const std::shared_ptr<const Matrix>& matrix) {
  const size_t number = std::ranges::find(graph.matrices, matrix) - graph.matrices.begin();
  if (number == graph.matrices.size()) graph.matrices.push_back(matrix);
  return number;
}

Expr make_vector(Graph& graph, std::span<const Expr> elements) {
  std::vector<Expr> parts;
  for (const Expr element : elements) parts.push_back(component(parts.size(), element));
  return parts.empty() ? graph.constant(0) : joined(parts);
}

std::vector<Component> components_of(Expr vector) {
  std::vector<Component> components;
  for (std::vector pending{vector}; !pending.empty();) {
    const Expr e = pending.back();
    pending.pop_back();
    if (e.op() == Op::join) pending.insert(pending.end(), {e[1], e[0]});
    if (e.op() == Op::component) components.push_back({static_cast<size_t>(*e[0].constant()), e[1]});
  }
  return components;
}

Expr dot(const MatrixRow& row, Expr vector) {
  const size_t view = 4 * row.matrix + (row.is_absolute ? 2 : 0) + (row.is_transposed ? 1 : 0);
  return apply(Op::dot, vector.graph().constant(static_cast<double>(view << row_bits | row.row)), vector);
}

MatrixRow row_of(Expr dot) {
  const auto code = static_cast<size_t>(*dot[0].constant());
  const size_t view = code >> row_bits;
  return {view / 4, code - (view << row_bits), (view & 1) != 0, (view & 2) != 0};
}

double default_entry(const Graph& graph, const MatrixRow& row, size_t column) {
  const Matrix& matrix = *graph.matrices[row.matrix];
  const double entry =
      matrix
          .entries[row.is_transposed ? column * matrix.columns + row.row : row.row * matrix.columns + column];
  return row.is_absolute ? std::abs(entry) : entry;
}

Expr matrix_entry(Graph& graph, const MatrixRow& row, size_t column) {
  return graph.matrices[row.matrix]->name.empty() ? graph.constant(default_entry(graph, row, column))
                                                  : dot(row, component(column, graph.constant(1)));
}

Expr map_linearly(Expr node, const std::function<Expr(Expr)>& of) {
  if (node.op() == Op::array) return map_items(node, of);
  return apply(node.op(), node.op() == Op::join ? of(node[0]) : node[0], of(node[1]));
}

Expr map_magnitudes(Expr node, const std::function<Expr(Expr)>& of) {
  if (node.op() != Op::dot) return map_linearly(node, of);
  MatrixRow row = row_of(node);
  row.is_absolute = true;
  return dot(row, of(node[1]));
}

bool has_products(std::span<const Expr> roots) {
  return !roots.empty() && !roots.front().graph().matrices.empty() &&
         std::ranges::contains(post_order(roots), Op::dot, &Expr::op);
}

void check_written_terms(size_t terms) {
  if (terms > max_written_terms)
    throw UserError(
        fmt::format("this job needs the model's matrix products term by term, and they have more than the "
                    "limit of {} terms; an explicit method or --method bdf does not need that",
                    max_written_terms));
}

std::vector<Expr> expand_products(std::span<const Expr> roots) {
  if (!has_products(roots)) return {roots.begin(), roots.end()};
  size_t terms = 0;
  return rewrite(roots, [&](Expr, Expr node) {
    if (node.op() != Op::dot) return node;
    Expr sum = node.graph().constant(0);
    for (const auto& [place, value] : components_of(node[1])) {
      check_written_terms(++terms);
      if (const Expr entry = matrix_entry(node.graph(), row_of(node), place); !entry.is(0))
        sum = sum + entry * value;
    }
    return sum;
  });
}

}  // namespace odec::symbolic
