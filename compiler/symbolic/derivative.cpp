// Forward mode with sparse gradients: each node holds its derivatives in the directions that reach it.
#include "compiler/symbolic/derivative.h"

#include <algorithm>
#include <map>

#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

using Gradient = std::map<size_t, Expr>;

// In a Jacobian, an array's formula is differentiated once, by each array that it reads. Those count as
// directions from here on, and an element's gradient follows by the chain rule.
constexpr size_t first_read_direction = size_t{1} << 40;

void add_term(Gradient& gradient, size_t direction, Expr term) {
  if (const auto [sum, is_new] = gradient.try_emplace(direction, term); !is_new)
    sum->second = sum->second + term;
}

// For a term whose other factor may be infinite.
Expr guarded(Expr partial, Expr term) {
  const Expr zero = partial.graph().constant(0);
  return apply(Op::blend, apply(Op::equal, partial, zero), zero, term);
}

class Differentiator {
 public:
  // `seed` gives the gradient of a node that has one of its own. Without `products` there is one direction,
  // and the derivative of a product is another product.
  Differentiator(std::span<const Expr> roots, const std::function<std::optional<Gradient>(Expr)>& seed,
                 std::optional<Products> products = {})
      : uses_(count_uses(roots)), products_(products) {
    const auto is_seeded = [&](Expr e) {
      std::optional<Gradient> own = seed(e);
      if (own) gradients_[e].swap(*own);
      return own.has_value();
    };
    for (const Expr node : post_order(roots, is_seeded)) {
      if (grows_exponentially(node) || has_pole_at_zero(node) ||
          std::ranges::any_of(node.operands(), [&](Expr e) { return can_overflow_.contains(e); }))
        can_overflow_.insert(node);
      if (!gradients_.contains(node))
        gradients_[node] = is_selection(node.op()) ? by_branch(node)
                           : is_linear_map(node)   ? by_linearity(node)
                                                   : by_chain_rule(node);
    }
  }

  const Gradient& operator[](Expr root) const { return gradients_.at(root); }

 private:
  // As in 1/(1 + (k/x)^4), where x may well start at 0. A sum is seldom exactly 0.
  bool has_pole_at_zero(Expr node) const {
    if (node.op() != Op::divide || gradients_.contains(node)) return false;
    return node[1].op() != Op::add && node[1].op() != Op::subtract && !gradients_.at(node[1]).empty();
  }

  Gradient by_branch(Expr node) {
    const Expr zero = node.graph().constant(0);
    const auto in_branch = [&](int branch, size_t direction) {
      const Gradient& gradient = gradients_.at(node[branch]);
      return gradient.contains(direction) ? gradient.at(direction) : zero;
    };
    Gradient result;
    for (const int branch : {1, 2})
      for (const auto& [direction, _] : gradients_.at(node[branch]))
        result[direction] = apply(node.op(), node[0], in_branch(1, direction), in_branch(2, direction));
    return result;
  }

  Gradient by_linearity(Expr node) {
    if (products_ && is_indexing(node))
      return node.length() > 0 ? as_direction(node) : of_element(node[1], place_read(node, 0));
    if (products_)
      return node.op() == Op::dot && products_ == Products::written_out ? by_entry(node) : Gradient{};
    const Expr slope = map_linearly(node, [&](Expr operand) {
      return gradients_.at(operand).empty() ? node.graph().constant(0) : gradients_.at(operand).at(0);
    });
    return slope.is(0) ? Gradient{} : Gradient{{0, slope}};
  }

  Gradient as_direction(Expr read) {
    if (std::ranges::all_of(read.operands(), [&](Expr e) { return gradients_.at(e).empty(); })) return {};
    reads_.push_back(read);
    return {{first_read_direction + reads_.size() - 1, read.graph().constant(1)}};
  }

  Gradient of_element(Expr array, size_t place) const {
    if (array.op() == Op::array) return gradients_.at(array[place]);
    if (array.op() == Op::element) return of_element(array[1], place_read(array, place));
    Gradient result;
    for (const auto& [direction, slopes] : gradients_.at(array)) {
      const Expr slope = element_of(slopes, place);
      if (slope.is(0)) continue;
      if (direction < first_read_direction) {
        add_term(result, direction, slope);
        continue;
      }
      const Expr read = reads_[direction - first_read_direction];
      for (const auto& [own, inner] : of_element(read, place))
        add_term(result, own, can_overflow_.contains(read) ? guarded(slope, slope * inner) : slope * inner);
    }
    return result;
  }

  Gradient by_entry(Expr dot) {
    const auto [moving, is_new] = moving_components_.try_emplace(dot[1]);
    if (is_new)
      std::ranges::copy_if(components_of(dot[1]), std::back_inserter(moving->second),
                           [&](const Component& each) { return !gradients_.at(each.value).empty(); });
    Gradient result;
    for (const auto& [place, value] : moving->second) {
      const Expr entry = matrix_entry(dot.graph(), row_of(dot), place);
      if (entry.is(0)) continue;
      check_written_terms(written_terms_ += gradients_.at(value).size());
      for (const auto& [direction, slope] : gradients_.at(value)) add_term(result, direction, entry * slope);
    }
    return result;
  }

  Gradient by_chain_rule(Expr node) {
    Gradient result;
    const OpInfo& op = info(node.op());
    for (int i = 0; op.partial && i < op.arity; ++i) {
      Gradient& inner = gradients_.at(node[i]);
      if (inner.empty()) continue;
      const Expr partial = op.partial(node, i);
      // Taking over the larger gradient keeps a long sum linear in its length.
      if (partial.is(1) && uses_.at(node[i]) == 1 && inner.size() > result.size()) result.swap(inner);
      const bool is_guarded = can_overflow_.contains(node[i]) && absorbs_overflow(node, i);
      for (const auto& [direction, slope] : inner) {
        const Expr term = node.op() == Op::past && i == 0 ? apply(Op::past, slope, node[1], node[2])
                          : partial.is(1)                 ? slope
                                                          : chained(node, partial, slope, is_guarded);
        add_term(result, direction, term);
      }
    }
    return result;
  }

  // The slope of exp(k*x) overflows a little before the function does. So in log(1 + exp(k*x)) and the like,
  // the partial derivative meets the exponential first, and k last.
  Expr chained(Expr node, Expr partial, Expr slope, bool is_guarded) {
    Expr term = partial * slope;
    const bool only_scales =
        node.op() == Op::multiply || node.op() == Op::negate || node.op() == Op::subtract;
    if (const auto found = factored_.find(slope); found != factored_.end()) {
      const auto [large, rest] = found->second;
      if (only_scales)
        factored_.try_emplace(term, partial * large, rest);
      else
        term = (partial * large) * rest;
    } else if (grows_exponentially(node) && !slope.is(1)) {
      factored_.try_emplace(term, partial, slope);
    }
    return is_guarded ? guarded(partial, term) : term;
  }

  ExprMap<Gradient> gradients_;
  ExprMap<int> uses_;
  std::optional<Products> products_;
  ExprMap<std::vector<Component>> moving_components_;  // of each vector
  std::vector<Expr> reads_;                            // for each direction from `first_read_direction` on
  size_t written_terms_ = 0;
  ExprSet can_overflow_;
  ExprMap<std::pair<Expr, Expr>> factored_;  // slopes, as a factor that grows exponentially and the rest
};

}  // namespace

std::vector<Expr> differentiate(std::span<const Expr> roots, const ExprMap<Expr>& seeds) {
  const Differentiator derivatives(roots, [&](Expr e) -> std::optional<Gradient> {
    const auto seed = seeds.find(e);
    if (seed == seeds.end()) return std::nullopt;
    return seed->second.is(0) ? Gradient{} : Gradient{{0, seed->second}};
  });
  std::vector<Expr> result;
  for (const Expr root : roots)
    result.push_back(derivatives[root].empty() ? root.graph().constant(0) : derivatives[root].at(0));
  return result;
}

Expr differentiate(Expr root, const ExprMap<Expr>& seeds) {
  return differentiate(std::span(&root, 1), seeds).front();
}

Expr differentiate(Expr root, Expr variable) {
  return differentiate(root, {{variable, root.graph().constant(1)}});
}

std::vector<MatrixEntry> jacobian(std::span<const Expr> roots, std::span<const Expr> variables,
                                  Products products) {
  ExprMap<size_t> columns;
  for (size_t column = 0; column < variables.size(); ++column) columns[variables[column]] = column;
  const auto seed = [&](Expr e) {
    return columns.contains(e) ? std::optional(Gradient{{columns.at(e), e.graph().constant(1)}})
                               : std::nullopt;
  };
  const Differentiator derivatives(roots, seed, products);
  std::vector<MatrixEntry> entries;
  for (size_t row = 0; row < roots.size(); ++row)
    for (const auto& [column, value] : derivatives[roots[row]])
      if (!value.is(0)) entries.push_back({row, column, value});
  return entries;
}

}  // namespace odec::symbolic
