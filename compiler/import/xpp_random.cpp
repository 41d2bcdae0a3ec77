#include "compiler/import/xpp_random.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace odec::importers::xpp {
namespace {

using syntax::Statement;

bool is_random_call(const Expression& e) {
  return e.kind == Kind::call && (e.name == "ran" || e.name == "normal");
}

// There each use would need a number of its own.
void refuse_random_calls(const Expression& e, std::string_view place) {
  for_each_node(e, [&](const Expression& node) {
    if (is_random_call(node)) refuse(node.span, fmt::format("random numbers in {}", place));
  });
}

Expression add_draw(syntax::Event& event, Distribution distribution, const Span& span) {
  const Expression name = make_name(span, fmt::format("draw.{}", event.draws.size() + 1));
  event.draws.push_back({name, make_node(Kind::call, span, {make_number(span, 0), make_number(span, 1)},
                                         distribution == Distribution::normal ? "normal" : "uniform")});
  return name;
}

// The stages of other methods each draw their own numbers, which weakens the noise by a factor of the
// method's.
void require_euler_for_rates(const syntax::File& file, const std::vector<std::string>& held,
                             const Options& options) {
  if (options.method_initial() == 'e') return;
  const std::set<std::string> random = dependents(file, held);
  for (const Statement& statement : file.statements) {
    if (statement.role != Role::rate && statement.role != Role::constraint) continue;
    for_each_node(statement.value, [&](const Expression& e) {
      if (random.contains(e.kind == Kind::call ? e.name + "()" : e.name))
        refuse(e.span, "random numbers in rates, under other methods than Euler's,",
               "add `@ meth=euler`, or use `wiener`");
    });
  }
}

}  // namespace

void replace_random_calls(Expression& e,
                          const std::function<Expression(Distribution, const Span&)>& standard) {
  if (e.kind == Kind::comprehension) return refuse_random_calls(e, "a sum");
  for (Expression& operand : e.operands) replace_random_calls(operand, standard);
  if (!is_random_call(e)) return;
  const bool is_normal = e.name == "normal";
  if (e.operands.size() != (is_normal ? 2 : 1))
    fail(e.span, is_normal ? "`normal` takes a mean and a standard deviation" : "`ran` takes one argument");
  e = is_normal ? e.operands[0] + e.operands[1] * standard(Distribution::normal, e.span)
                : e.operands[0] * standard(Distribution::uniform, e.span);
}

LoadTimeRandom::LoadTimeRandom(double seed) : engine_(std::bit_cast<std::uint64_t>(seed)) {}

// The standard fixes the engine's bits, but not what its distributions make of them.
double LoadTimeRandom::draw(Distribution distribution) {
  const auto uniform = [&] { return static_cast<double>(engine_() >> 11) * 0x1p-53; };
  if (distribution == Distribution::uniform) return uniform();
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

Expression LoadTimeRandom::fixed(Expression formula) {
  replace_random_calls(formula, [&](Distribution distribution, const Span& span) {
    return make_number(span, draw(distribution));
  });
  return formula;
}

void draw_at_firing(Expression& e, syntax::Event& event) {
  replace_random_calls(
      e, [&](Distribution distribution, const Span& span) { return add_draw(event, distribution, span); });
}

void draw_at_each_step(syntax::File& file, const Options& options) {
  for (const syntax::Function& function : file.functions) refuse_random_calls(function.body, "a function");
  syntax::Event redraw{.trigger = syntax::Trigger::every};
  std::vector<std::string> held;
  const auto hold = [&](Distribution distribution, const Span& span) {
    const Expression state = make_name(span, held.emplace_back(fmt::format("random.{}", held.size() + 1)));
    redraw.assignments.push_back({Role::assignment, state, add_draw(redraw, distribution, span)});
    return state;
  };
  for (Statement& statement : file.statements) replace_random_calls(statement.value, hold);
  for (syntax::Event& event : file.events) replace_random_calls(event.arguments.front(), hold);
  if (held.empty()) return;
  require_euler_for_rates(file, held, options);
  for (const Statement& assignment : redraw.assignments)
    file.statements.push_back({Role::state, assignment.target, make_number(assignment.target.span, 0)});
  redraw.span = redraw.assignments.front().target.span;
  redraw.arguments = {make_number(redraw.span, std::abs(options.dt))};
  file.events.insert(file.events.begin(), std::move(redraw));
}

}  // namespace odec::importers::xpp
