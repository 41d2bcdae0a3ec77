#include "compiler/model/loop_body.h"

#include <algorithm>

#include "compiler/symbolic/traverse.h"

namespace odec::model {
namespace {

using symbolic::Op;

// This also bounds the depth of the recursions here.
constexpr size_t max_indexed_operations = 300;

// `subscript` gives each in turn.
template <class Subscript>
std::optional<size_t> offset_in(const Shape& shape, const Subscript& subscript) {
  size_t offset = 0;
  for (size_t d = 0; d < shape.ranges.size(); ++d) {
    const double value = subscript(d);
    const Range& range = shape.ranges[d];
    const bool is_within = value >= range.first && value <= range.last;
    if (!is_within || static_cast<std::int64_t>(value) != value) return std::nullopt;
    offset = offset * range.size() + (static_cast<std::int64_t>(value) - range.first);
  }
  return offset;
}

bool holds_numbers(const Operand& array) {
  if (const auto* large = std::get_if<LargeMatrix>(&array)) return large->numbers->name.empty();
  return std::ranges::all_of(std::get<Value>(array).items, [](Expr e) { return e && e.constant(); });
}

}  // namespace

LoopBody::LoopBody(Expr root, std::vector<Expr> outer, Expr inner, Range range,
                   const ExprMap<ArrayAccess>& accesses)
    : root_(root), outer_(std::move(outer)), inner_(inner), range_(range), accesses_(accesses) {
  for (const Expr index : outer_) dependences_[index] = {.on_outer = true, .is_numeric = true};
  dependences_[inner] = {.on_inner = true, .is_numeric = true};
  dependence(root);
  const auto is_indexed = [](const auto& entry) { return entry.second.on_inner || entry.second.on_outer; };
  is_usable_ = std::ranges::count_if(dependences_, is_indexed) <= std::ptrdiff_t{max_indexed_operations};
}

const ArrayAccess* LoopBody::access(Expr e) const {
  const auto found = accesses_.find(e);
  return found == accesses_.end() ? nullptr : &found->second;
}

std::span<const Expr> LoopBody::inputs_of(Expr e) const {
  return access(e) ? std::span(access(e)->subscripts) : e.operands();
}

LoopBody::Dependence LoopBody::combined(Expr e) const {
  Dependence own{.is_numeric = access(e) ? holds_numbers(access(e)->array)
                                         : e.constant() || info(e.op()).evaluate != nullptr};
  for (const Expr input : inputs_of(e)) {
    const Dependence part = dependence(input);
    own = {own.on_inner || part.on_inner, own.on_outer || part.on_outer, own.is_numeric && part.is_numeric};
  }
  return own;
}

LoopBody::Dependence LoopBody::dependence(Expr e) const {
  const auto is_known = [&](Expr node) { return dependences_.contains(node); };
  if (!is_known(e))
    for (const Expr node : post_order(std::span(&e, 1), is_known))
      if (!is_known(node)) dependences_.emplace(node, combined(node));
  return dependences_.at(e);
}

Expr LoopBody::at(Expr e, std::span<const double> outer, std::int64_t inner) const {
  ExprMap<Expr> known{{inner_, e.graph().constant(static_cast<double>(inner))}};
  for (size_t i = 0; i < outer.size(); ++i) known[outer_[i]] = e.graph().constant(outer[i]);
  return at(e, known);
}

Expr LoopBody::at(Expr e, ExprMap<Expr>& known) const {
  if (const Dependence of = dependence(e); !of.on_inner && !of.on_outer) return e;
  if (const auto found = known.find(e); found != known.end()) return found->second;
  std::vector<Expr> inputs;
  for (const Expr input : inputs_of(e)) {
    if (!inputs.emplace_back(at(input, known))) return {};
    // What a known condition rules out may index out of range.
    if (e.op() == Op::select && inputs[0].constant()) return at(e[inputs[0].is(0) ? 2 : 1], known);
  }
  if (!access(e)) return known[e] = with_operands(e, inputs);
  const Operand& array = access(e)->array;
  const auto offset =
      offset_in(shape_of(array), [&](size_t d) { return inputs[d].constant().value_or(NAN); });
  return offset ? std::visit([&](const auto& elements) { return elements.at(*offset); }, array) : Expr{};
}

std::optional<std::vector<double>> LoopBody::tabulate(Expr e, std::span<const double> outer) const {
  ExprMap<Column> known;
  for (size_t i = 0; i < outer.size(); ++i) known[outer_[i]] = {outer[i]};
  Column& counter = known[inner_];
  for (std::int64_t i = range_.first; i <= range_.last; ++i) counter.push_back(static_cast<double>(i));
  if (!tabulate(e, known)) return std::nullopt;
  Column values = std::move(known.at(e));
  values.resize(range_.size(), double{values.front()});
  return values;
}

bool LoopBody::tabulate(Expr e, ExprMap<Column>& known) const {
  if (known.contains(e)) return true;
  struct Input {
    const double* values;
    size_t stride;
  };
  std::vector<Input> inputs;
  for (const Expr input : inputs_of(e)) {
    if (!tabulate(input, known)) return false;
    inputs.push_back({known.at(input).data(), dependence(input).on_inner ? size_t{1} : 0});
  }
  Column values(dependence(e).on_inner ? range_.size() : 1, e.constant().value_or(0));
  if (const ArrayAccess* element = access(e)) {
    const auto* large = std::get_if<LargeMatrix>(&element->array);
    const Shape& shape = shape_of(element->array);
    for (size_t i = 0; i < values.size(); ++i) {
      const auto offset = offset_in(shape, [&](size_t d) { return inputs[d].values[i * inputs[d].stride]; });
      if (!offset) return false;
      values[i] =
          large ? large->numbers->entries[*offset] : *std::get<Value>(element->array).at(*offset).constant();
    }
  } else if (!inputs.empty()) {
    const auto evaluate = info(e.op()).evaluate;
    inputs.resize(3, Input{inputs.front()});
    const Input a = inputs[0], b = inputs[1], c = inputs[2];
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = evaluate({a.values[i * a.stride], b.values[i * b.stride], c.values[i * c.stride]});
  }
  known[e] = std::move(values);
  return true;
}

}  // namespace odec::model
