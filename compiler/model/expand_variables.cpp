// Variables, subscripts and loops. A variable's layout says which elements it has. The values of the elements
// are worked out later and one block at a time, so that an element may be defined by its neighbours.
#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <ranges>
#include <utility>

#include "compiler/model/expander.h"

namespace odec::model {
namespace {

using syntax::Expression;
using syntax::Kind;
using syntax::Role;

// What a block or a symbol costs in memory, next to one step of an expression.
constexpr size_t steps_per_element = 5;

void check_subscripts(const Expression& e, const Shape& box, const Shape& whole) {
  if (whole.is_scalar()) fail(e.span, fmt::format("`{}` is not an array", e.name));
  if (box.ranges.size() != whole.ranges.size())
    fail(e.span, fmt::format("`{}` takes {} {}, not {}", e.name, whole.ranges.size(),
                             whole.ranges.size() == 1 ? "index" : "indices", box.ranges.size()));
  for (size_t d = 0; d < box.ranges.size(); ++d)
    for (const std::int64_t i : {box.ranges[d].first, box.ranges[d].last})
      if (box.ranges[d].size() > 0 && !whole.ranges[d].contains(i))
        fail(e.operands[d].span, fmt::format("index {} is outside `{}`", i, e.name),
             fmt::format("the range is {}..{}", whole.ranges[d].first, whole.ranges[d].last));
}

std::vector<double> offsets_within(const Shape& whole, const Shape& box) {
  std::vector<double> offsets{0};
  for (size_t d = 0; d < box.ranges.size(); ++d)
    for (const double outer : std::exchange(offsets, {}))
      for (std::int64_t i = box.ranges[d].first; i <= box.ranges[d].last; ++i)
        offsets.push_back(outer * whole.ranges[d].size() + (i - whole.ranges[d].first));
  return offsets;
}

Shape hull(Shape a, const Shape& b) {
  for (size_t d = 0; d < a.ranges.size(); ++d)
    a.ranges[d] = {std::min(a.ranges[d].first, b.ranges[d].first),
                   std::max(a.ranges[d].last, b.ranges[d].last)};
  return a;
}

}  // namespace

const Value* Scope::find(std::string_view name) const {
  for (const auto& [local, value] : locals | std::views::reverse)
    if (local == name) return &value;
  return nullptr;
}

const Expander::VariableLayout& Expander::layout(const Variable& variable) {
  const auto [entry, is_new] = layouts_.try_emplace(&variable);
  VariableLayout& layout = entry->second;
  if (is_new) {
    layout.task = {variable.name, variable.span(), [this, &variable, &layout] {
                     layout.blocks.clear();
                     if (lay_out_large_matrix(variable, layout)) return;
                     for (const syntax::Statement* piece : variable.pieces) {
                       std::optional<Turns> turns = many_turns(*piece);
                       if (turns && !names_.is_recursive(variable))
                         add_loop_block(*piece, *std::move(turns), layout);
                       else
                         add_blocks(*piece, layout);
                     }
                     place_blocks(variable, layout);
                   }};
  }
  evaluator_.require(layout.task);
  return layout;
}

void Expander::add_blocks(const syntax::Statement& piece, VariableLayout& layout) {
  const Expression& target = piece.target;
  for_each_instance(piece, {}, [&](const Scope& scope) {
    charge(steps_per_element, target.span);
    Block& block = layout.blocks.emplace_back();
    block.task.span = target.span;
    if (target.kind == Kind::name) {  // the formula decides the shape
      block.value = layout.value ? *layout.value : expand_lazily(piece.value, scope);
      block.box = block.value.shape;
      block.task.status = Task::Status::done;
      return;
    }
    read_subscripts(target, scope, block.box, block.shape);
    block.scope = scope;
    block.task.name =
        block.shape.is_scalar() ? element_name(target.name, block.box.index_at(0)) : target.name;
    block.task.work = [this, &piece, &block] {
      block.value = expand_lazily(piece.value, block.scope);
      check_fit(block.value, block.shape, piece.value.span);
    };
  });
}

void Expander::add_loop_block(const syntax::Statement& piece, Turns turns, VariableLayout& layout) {
  const Expression& target = piece.target;
  Block& block = layout.blocks.emplace_back();
  for_each_instance(piece, {}, [&](const Scope& scope) {
    Shape box, shape;
    read_subscripts(target, scope, box, shape);
    block.box = block.indices.empty() ? box : hull(std::move(block.box), box);
    block.indices.push_back(box.index_at(0));
  });
  block.task = {target.name, target.span, [this, &piece, &block, turns = std::move(turns)] {
                  block.value = expand_turns(piece.value, turns);
                }};
}

void Expander::place_blocks(const Variable& variable, VariableLayout& layout) {
  std::optional<Shape> all;
  for (const Block& block : layout.blocks)
    if (block.size() > 0) all = all ? hull(*std::move(all), block.box) : block.box;
  const size_t rank = std::max<size_t>(variable.pieces.front()->target.operands.size(), 1);
  layout.shape = all.value_or(Shape{std::vector(rank, Range{1, 0})});
  check_size(layout.shape, variable.span());
  const bool has_symbols = variable.role != Role::constant && variable.role != Role::definition;
  charge((has_symbols ? steps_per_element : 1) * layout.shape.size(), variable.span());
  layout.slots.resize(layout.shape.size());

  for (Block& block : layout.blocks)
    for (size_t offset = 0; offset < block.size(); ++offset) {
      const Index index = block.index_at(offset);
      Slot& slot = layout.slots[layout.shape.offset_of(index)];
      if (slot.block)
        throw SourceError(
            {.span = block.task.span,
             .message = fmt::format("`{}` is defined twice", element_name(variable.name, index)),
             .notes = {{slot.block->task.span, "it is also defined here"}}});
      slot = {&block, offset, has_symbols ? graph_.symbol(element_name(variable.name, index)) : Expr{}};
    }
}

Expr Expander::value_of(const Slot& slot) {
  evaluator_.require(slot.block->task);
  return slot.block->value.at(slot.offset);
}

std::vector<Element> Expander::elements(const Variable& variable) {
  const VariableLayout& whole = layout(variable);
  const ParentArray array{whole.shape.is_scalar() ? "" : variable.name, whole.shape.extents()};
  std::vector<Element> result;
  if (variable.role == Role::definition && stays_array(whole.slots.size())) {
    for (const Slot& slot : whole.slots)
      if (slot.block) evaluator_.require(slot.block->task);
    return result;
  }
  for (size_t offset = 0; offset < whole.slots.size(); ++offset)
    if (const Slot& slot = whole.slots[offset]; slot.block)
      result.push_back({element_name(variable.name, whole.shape.index_at(offset)), slot.block->task.span,
                        slot.symbol, without_arrays(value_of(slot)), array});
  return result;
}

Value Expander::reference(const Expression& e, const Scope& scope) {
  const Value* local = scope.find(e.name);
  const Variable* variable = local ? nullptr : names_.find_variable(e.name, e.span);
  if (!local && !variable) {
    if (e.kind == Kind::index) check_subscripts(e, {}, {});
    return Value::of(e.name == "t" ? time_ : graph_.constant(std::numbers::pi));
  }
  if (variable && e.kind == Kind::index && scope.has_symbolic_indices())
    if (std::optional<Value> element = symbolic_element(e, *variable, scope)) return *std::move(element);
  const VariableLayout* own = variable ? &layout(*variable) : nullptr;
  const Shape& whole = own ? own->shape : local->shape;
  if (e.kind == Kind::index && scope.is_in_loop() &&
      !std::ranges::contains(e.operands, Kind::range, &Expression::kind))
    return element_in_loop(e, scope, whole);
  if (local && e.kind != Kind::index) {
    charge(local->items.size(), e.span);
    return *local;
  }
  Value result;
  Shape box;
  if (e.kind == Kind::index) {
    read_subscripts(e, scope, box, result.shape);
    check_subscripts(e, box, whole);
  } else {
    result.shape = box = whole;
    check_size(box, e.span);
  }
  if (stays_array(box.size()) && !(local && local->has_arrays_as_items())) {
    result.formula = gather(e, scope, offsets_within(whole, box));
    if (result.formula) return result;
  }
  charge(box.size(), e.span);
  for (size_t offset = 0; offset < box.size(); ++offset) {
    const Index index = box.index_at(offset);
    const size_t position = whole.offset_of(index);
    if (local || own->matrix) {
      result.items.push_back(local ? local->at(position) : own->matrix->at(position));
      continue;
    }
    const Slot& slot = own->slots[position];
    if (!slot.block) fail(e.span, fmt::format("`{}` is not defined", element_name(e.name, index)));
    result.items.push_back(slot.symbol ? slot.symbol : value_of(slot));
  }
  return result;
}

void Expander::read_subscripts(const Expression& e, const Scope& scope, Shape& box, Shape& shape) {
  for (const Expression& subscript : e.operands) {
    if (subscript.kind == Kind::range) {
      box.ranges.push_back(range(subscript, scope));
      shape.ranges.push_back(box.ranges.back());
      continue;
    }
    if (subscript.kind == Kind::binding) refuse_in_loop(scope, e.span);
    const auto i = subscript.kind == Kind::binding
                       ? static_cast<std::int64_t>(*scope.find(subscript.name)->at(0).constant())
                       : integer(subscript, scope);
    box.ranges.push_back({i, i});
  }
  check_size(box, e.span);
}

Range Expander::range(const Expression& e, const Scope& scope) {
  const Range result{integer(e.operands[0], scope), integer(e.operands[1], scope)};
  check_size({{result}}, e.span);
  return result;
}

// Clauses other than bindings are passed over.
void Expander::bind(std::span<const Expression> clauses, Scope& scope, const Visit& visit) {
  const auto binding = std::ranges::find(clauses, Kind::binding, &Expression::kind);
  if (binding == clauses.end()) return visit(scope);
  const LazyEvaluator::Level level(evaluator_, binding->span);
  const Range values = range(*binding, scope);
  charge(values.size(), binding->span);
  for (std::int64_t i = values.first; i <= values.last; ++i) {
    scope.locals.emplace_back(binding->name, Value::of(graph_.constant(i)));
    bind({binding + 1, clauses.end()}, scope, visit);
    scope.locals.pop_back();
  }
}

void Expander::for_each_turn(std::span<const Expression> loop, const Scope& scope, const Visit& visit) {
  Scope inner = scope;
  bind(loop, inner, [&](const Scope& turn) {
    if (loop.empty() || loop.back().kind == Kind::binding || constant(loop.back(), turn) != 0) visit(turn);
  });
}

void Expander::for_each_instance(const syntax::Statement& statement, const Scope& scope, const Visit& visit) {
  for_each_turn(statement.loop, scope, [&](const Scope& turn) {
    Scope inner = turn;
    bind(statement.target.operands, inner, visit);
  });
}

}  // namespace odec::model
