#include "compiler/model/separable_sum.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/tables/array_file.h"

namespace odec::model {
namespace {

using symbolic::Op;

// Each costs a product.
constexpr size_t most_terms = 8;

}  // namespace

std::optional<SeparableSum> SeparableSum::of(LoopBody body) {
  if (!body.is_usable()) return std::nullopt;
  SeparableSum sum(std::move(body));
  const Terms terms = sum.separate(sum.body_.root());
  if (!terms || !std::ranges::all_of(*terms, [&](const Term& term) { return sum.prepare(term); }))
    return std::nullopt;
  return sum;
}

std::optional<size_t> SeparableSum::dimension_along_inner(Expr weight) const {
  const ArrayAccess* element = body_.access(weight);
  if (!element || !std::holds_alternative<LargeMatrix>(element->array)) return std::nullopt;
  for (const size_t d : {0, 1}) {
    const Range& range = shape_of(element->array).ranges[d];
    if (element->subscripts[d] == body_.inner() && !body_.dependence(element->subscripts[1 - d]).on_inner &&
        range.contains(body_.range().first) && range.contains(body_.range().last))
      return d;
  }
  return std::nullopt;
}

SeparableSum::Terms SeparableSum::separate(Expr e) const {
  const Expr one = e.graph().constant(1);
  const auto [on_inner, on_outer, is_numeric] = body_.dependence(e);
  if (!on_inner) return {{{e, one, one}}};
  if (!on_outer) return {{{one, one, e}}};
  if (is_numeric || dimension_along_inner(e)) return {{{one, e, one}}};

  const auto concatenated = [](Terms first, const Terms& second) -> Terms {
    if (!first || !second || first->size() + second->size() > most_terms) return std::nullopt;
    first->append_range(*second);
    return first;
  };
  const auto negated = [&](Expr operand) { return product(separate(-one), separate(operand)); };
  const auto branch = [&](Expr condition, Expr value) {
    return value.is(0) ? Terms(std::in_place) : only_if(condition, separate(value));
  };
  switch (e.op()) {
    case Op::negate: return negated(e[0]);
    case Op::add: return concatenated(separate(e[0]), separate(e[1]));
    case Op::subtract: return concatenated(separate(e[0]), negated(e[1]));
    case Op::multiply: return product(separate(e[0]), separate(e[1]));
    case Op::divide: {
      const Terms divisor = separate(e[1]);
      if (!divisor || divisor->size() != 1) return std::nullopt;
      const auto [outer, weight, source] = divisor->front();
      return product(separate(e[0]), {{{1 / outer, 1 / weight, 1 / source}}});
    }
    case Op::select: return concatenated(branch(e[0], e[1]), branch(apply(Op::logical_not, e[0]), e[2]));
    case Op::sin:
    case Op::cos: return wave(e);
    default: return std::nullopt;
  }
}

SeparableSum::Terms SeparableSum::product(const Terms& left, const Terms& right) const {
  if (!left || !right || left->size() * right->size() > most_terms) return std::nullopt;
  std::vector<Term> terms;
  for (const Term& a : *left)
    for (const Term& b : *right)
      terms.push_back({a.outer * b.outer, a.weight * b.weight, a.source * b.source});
  return terms;
}

// Only a weight of 0 that is known beforehand can keep out what the other factors make of an excluded term.
SeparableSum::Terms SeparableSum::only_if(Expr condition, Terms terms) const {
  if (!terms || !body_.dependence(condition).is_numeric) return std::nullopt;
  const Expr zero = condition.graph().constant(0);
  const auto [on_inner, on_outer, is_numeric] = body_.dependence(condition);
  for (Term& term : *terms) {
    Expr& part = !on_inner ? term.outer : !on_outer ? term.source : term.weight;
    part = apply(Op::select, condition, part, zero);
  }
  return terms;
}

// By the addition theorems, for an angle a + b where a does not depend on the inner index nor b on the
// others.
SeparableSum::Terms SeparableSum::wave(Expr e) const {
  const Terms parts = separate(e[0]);
  if (!parts) return std::nullopt;
  const Expr one = e.graph().constant(1);
  Expr a = e.graph().constant(0), b = a;
  for (const auto& [outer, weight, source] : *parts) {
    if (!weight.is(1) || (!source.is(1) && body_.dependence(outer).on_outer)) return std::nullopt;
    source.is(1) ? a = a + outer : b = b + outer * source;
  }
  const auto sine = [](Expr x) { return x.op() == Op::negate ? -apply(Op::sin, x[0]) : apply(Op::sin, x); };
  const auto cosine = [](Expr x) { return apply(Op::cos, x.op() == Op::negate ? x[0] : x); };
  if (e.op() == Op::sin) return {{{sine(a), one, cosine(b)}, {cosine(a), one, sine(b)}}};
  return {{{cosine(a), one, cosine(b)}, {-sine(a), one, sine(b)}}};
}

bool SeparableSum::prepare(const Term& term) {
  symbolic::Graph& graph = term.source.graph();
  const std::optional<size_t> along = dimension_along_inner(term.weight);
  if (!along && !body_.dependence(term.weight).is_numeric) return false;
  const Range range = body_.range(),
              whole = along ? shape_of(body_.access(term.weight)->array).ranges[*along] : range;
  std::vector<Expr> elements;
  for (std::int64_t j = whole.first; j <= whole.last; ++j)
    if (!elements.emplace_back(range.contains(j) ? body_.at(term.source, {}, j) : graph.constant(0)))
      return false;
  terms_.push_back(term);
  if (term.weight.is(1))
    sources_.emplace_back(std::ranges::fold_left(elements, graph.constant(0), std::plus()));
  else
    sources_.emplace_back(Multiplicand(graph, std::move(elements)));
  return true;
}

Expr SeparableSum::weighted_sum(size_t number, std::span<const double> outer) {
  if (const Expr* plain = std::get_if<Expr>(&sources_[number])) return *plain;
  const auto& vector = std::get<Multiplicand>(sources_[number]);
  const Expr weight = terms_[number].weight;
  symbolic::Graph& graph = weight.graph();

  if (const std::optional<size_t> along = dimension_along_inner(weight)) {
    const auto& large = std::get<LargeMatrix>(body_.access(weight)->array);
    const Expr subscript = body_.at(body_.access(weight)->subscripts[1 - *along], outer, 0);
    const Range& rows = large.shape.ranges[1 - *along];
    const double row = subscript ? subscript.constant().value_or(NAN) - rows.first : NAN;
    if (row != std::floor(row) || row < 0 || row >= rows.size()) return {};
    return vector.times({matrix_number(graph, large.numbers), static_cast<size_t>(row), *along == 0});
  }

  Tabulated& rows = tabulated_[weight];
  if (!rows.matrix) rows.matrix = std::make_shared<symbolic::Matrix>("", body_.range().size());
  if (rows.latest.empty() || !std::ranges::equal(outer, rows.latest_outer)) {
    const auto row = body_.tabulate(weight, outer);
    if (!row || !std::ranges::all_of(*row, [](double x) { return std::isfinite(x); })) return {};
    rows = {rows.matrix, {outer.begin(), outer.end()}, *row};
  }
  if (const Expr sum = vector.times_if_sparse(rows.latest)) return sum;
  std::vector<double>& entries = rows.matrix->entries;
  if (!std::exchange(rows.is_latest_stored, true)) {
    if (std::ssize(entries) >= max_matrix_entries) return {};
    entries.append_range(rows.latest);
  }
  return vector.times({matrix_number(graph, rows.matrix), rows.matrix->rows() - 1});
}

Expr SeparableSum::at(std::span<const double> outer) {
  Expr total = body_.root().graph().constant(0);
  for (size_t i = 0; i < terms_.size(); ++i) {
    const Expr factor = body_.at(terms_[i].outer, outer, 0);
    if (factor && factor.is(0)) continue;
    const Expr sum = factor ? weighted_sum(i, outer) : Expr{};
    if (!sum) return {};
    if (!sum.is(0)) total = total + factor * sum;
  }
  return total;
}

}  // namespace odec::model
