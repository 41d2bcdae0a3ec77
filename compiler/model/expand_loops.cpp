// Statements over many elements, expanded once with arrays of numbers for their indices. Whatever needs the
// value of an index, and every mistake, is left to expanding the turns one by one.
#include <algorithm>
#include <numeric>

#include "compiler/model/expander.h"

namespace odec::model {
namespace {

using symbolic::Op;
using syntax::Expression;
using syntax::Kind;

// Each costs another expansion of the statement.
constexpr int most_splits = 16;

// Thrown for a condition that is known at compile time, and holds in only some of the turns.
struct MixedCondition {
  Expr holds;
};

}  // namespace

bool Scope::is_in_loop() const { return are_indices_arrays || (caller && caller->is_in_loop()); }

void refuse_in_loop(const Scope& scope, const Span& span) {
  if (scope.is_in_loop()) fail(span, "this needs one turn at a time");
}

std::optional<Turns> Expander::many_turns(const syntax::Statement& statement) {
  const Expression& target = statement.target;
  if (choices_.writes_all_out || target.kind != Kind::index ||
      std::ranges::contains(target.operands, Kind::range, &Expression::kind))
    return std::nullopt;
  Turns turns;
  for_each_instance(statement, {}, [&](const Scope& scope) {
    for (size_t i = 0; i < scope.locals.size(); ++i) {
      if (i == turns.indices.size()) turns.indices.push_back({scope.locals[i].first});
      turns.indices[i].values.push_back(*scope.locals[i].second.at(0).constant());
    }
    ++turns.count;
  });
  return stays_array(turns.count) ? std::optional(std::move(turns)) : std::nullopt;
}

Scope Expander::scope_of(const Turns& turns, std::span<const size_t> chosen) {
  Scope scope{.are_indices_arrays = chosen.size() > 1};
  for (const auto& [name, values] : turns.indices) {
    std::vector<double> own(chosen.size());
    std::ranges::transform(chosen, own.begin(), [&](size_t turn) { return values[turn]; });
    scope.locals.emplace_back(name, Value::of(graph_.numbers(std::move(own))));
  }
  return scope;
}

Value Expander::expand_turns(const Expression& e, const Turns& turns) {
  const auto formula_for = [&](std::span<const size_t> chosen) {
    const Value value = expand_lazily(e, scope_of(turns, chosen));
    check_same_size(value, {}, e.span);
    return value.at(0);
  };
  Value result{counted_from_one(turns.count), std::vector<Expr>(turns.count)};
  std::vector parts(1, std::vector<size_t>(turns.count));
  std::ranges::iota(parts[0], 0);
  std::vector<size_t> single;
  for (int splits = 0; !parts.empty();) {
    const std::vector<size_t> part = std::move(parts.back());
    parts.pop_back();
    const size_t pending = evaluator_.pending(), steps = steps_;
    try {
      if (stays_array(part.size()) && splits <= most_splits) {
        const Expr formula = formula_for(part);
        if (part.size() == turns.count) return {result.shape, {}, formula};
        for (size_t k = 0; k < part.size(); ++k) result.items[part[k]] = element_of(formula, k);
        continue;
      }
    } catch (const MixedCondition& mixed) {
      parts.resize(parts.size() + 2);
      for (size_t k = 0; k < part.size(); ++k)
        parts[parts.size() - (mixed.holds.numbers()[k] == 0 ? 1 : 2)].push_back(part[k]);
      ++splits;
      steps_ = steps;
      continue;
    } catch (const SourceError&) {
      // Another variable's error stands.
      if (evaluator_.pending() != pending) throw;
      steps_ = steps;
    }
    single.append_range(part);
  }
  std::ranges::sort(single);
  for (const size_t turn : single) result.items[turn] = formula_for(std::span(&turn, 1));
  return result;
}

std::optional<bool> Expander::known_truth(const Value& condition) {
  if (!condition.shape.is_scalar()) return std::nullopt;
  const Expr holds = without_arrays(condition.at(0));
  if (holds.op() != Op::numbers) return holds.constant() ? std::optional(!holds.is(0)) : std::nullopt;
  if (!std::ranges::contains(holds.numbers(), 0)) return true;
  throw MixedCondition{holds};
}

Expr Expander::as_array(const Variable& variable) {
  VariableLayout& whole = layouts_.at(&variable);
  if (whole.array) return whole.array;
  const auto is_in_place = [&](const Slot& slot) {
    return !slot.symbol && slot.block && &slot == &whole.slots[slot.offset];
  };
  if (whole.blocks.size() == 1 && std::ranges::all_of(whole.slots, is_in_place)) {
    Block& block = whole.blocks.front();
    evaluator_.require(block.task);
    return whole.array = block.value.as_array();
  }
  std::vector<Expr> items;
  for (const Slot& slot : whole.slots)
    items.push_back(slot.symbol ? slot.symbol : slot.block ? value_of(slot) : graph_.constant(NAN));
  return whole.array = join_elements(items);
}

Expr Expander::gather(const Expression& e, const Scope& scope, std::vector<double> offsets) {
  charge(offsets.size() / elements_per_step, e.span);
  const auto at_offsets = [&](Expr array) {
    return symbolic::apply(Op::element, graph_.numbers(std::move(offsets)), array);
  };
  const auto each_of = [&](const auto& array) {
    std::vector<Expr> items(offsets.size());
    std::ranges::transform(offsets, items.begin(),
                           [&](double at) { return array.at(static_cast<size_t>(at)); });
    return graph_.array(items);
  };
  if (const Value* local = scope.find(e.name)) {
    if (std::ranges::count(offsets, offsets[0]) == std::ssize(offsets))
      return local->at(static_cast<size_t>(offsets[0]));
    if (local->has_arrays_as_items()) refuse_in_loop(scope, e.span);
    return at_offsets(local->as_array());
  }
  const Variable& variable = *names_.find_variable(e.name, e.span);
  const VariableLayout& whole = layout(variable);
  if (whole.matrix) {
    const LargeMatrix numbers{whole.shape, whole.matrix->numbers, graph_.constant(1)};
    return whole.matrix->factor * each_of(numbers);
  }
  for (const double offset : offsets)
    if (!whole.slots[static_cast<size_t>(offset)].block) return {};
  return names_.is_recursive(variable) ? Expr{} : at_offsets(as_array(variable));
}

Value Expander::element_in_loop(const Expression& e, const Scope& scope, const Shape& whole) {
  if (e.operands.size() != whole.ranges.size()) refuse_in_loop(scope, e.span);
  std::vector<double> offsets{0};
  for (size_t d = 0; d < whole.ranges.size(); ++d) {
    const Expression& subscript = e.operands[d];
    const Expr index =
        subscript.kind == Kind::binding ? scope.find(subscript.name)->at(0) : scalar(subscript, scope);
    if (!index.constant() && index.op() != Op::numbers) refuse_in_loop(scope, e.span);
    offsets.resize(std::max(offsets.size(), index.length()), double{offsets.front()});
    const Range range = whole.ranges[d];
    for (size_t k = 0; k < offsets.size(); ++k) {
      const double i = number_at(index, k);
      if (i != std::floor(i) || i < range.first || i > range.last) refuse_in_loop(scope, e.span);
      offsets[k] = offsets[k] * range.size() + (i - range.first);
    }
  }
  const Expr elements = gather(e, scope, std::move(offsets));
  if (!elements) refuse_in_loop(scope, e.span);
  return Value::of(elements);
}

}  // namespace odec::model
