// Derivatives that stay finite wherever the function is fine: at a kink they take one side, at the zero of a
// root they are 0, and an overflow that the function absorbs does not become NaN.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// The derivatives of `roots` when each key of `seeds`, which need not be a symbol, changes at the given rate.
std::vector<Expr> differentiate(std::span<const Expr> roots, const ExprMap<Expr>& seeds);
Expr differentiate(Expr root, const ExprMap<Expr>& seeds);
Expr differentiate(Expr root, Expr variable);

struct MatrixEntry {
  size_t row;
  size_t column;
  Expr value;
};

// What a Jacobian makes of products with large matrices: a term for each entry, within the limit of
// check_written_terms, or none, as if the products stayed as they are.
enum class Products { written_out, held };

// The entries that are not identically zero, by row and then by column.
std::vector<MatrixEntry> jacobian(std::span<const Expr> roots, std::span<const Expr> variables,
                                  Products products = Products::written_out);

}  // namespace odec::symbolic
