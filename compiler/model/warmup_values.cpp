#include <fmt/format.h>

#include <algorithm>

#include "compiler/model/assemble.h"
#include "compiler/support/text.h"
#include "compiler/syntax/parse.h"

namespace odec::model {
namespace {

bool can_be_held(const Model& model, Expr symbol) {
  const auto state = std::ranges::find(model.states, symbol, &State::symbol);
  if (state != model.states.end()) return bool(state->rate);
  return std::ranges::contains(model.parameters, symbol, &Parameter::symbol) ||
         std::ranges::contains(model.inputs, symbol, &Input::symbol);
}

void add_warmup_value(const Assembly& assembly, std::string_view text) {
  const auto parse = [&](std::string_view part) {
    syntax::Expression e =
        syntax::parse_expression(syntax::decode({"--warmup-set", std::string(trimmed(part))}));
    assembly.names.check(e);
    return e;
  };
  const size_t sign = text.find('=', text.starts_with('`') ? text.find('`', 1) : 0);
  if (sign == std::string_view::npos)
    throw UserError(fmt::format("--warmup-set '{}': write NAME=VALUE", text));
  // Python quotes every name that is no identifier, an array's element too.
  std::string name(trimmed(text.substr(0, sign)));
  if (name.ends_with("]`")) std::erase(name, '`');

  const syntax::Expression target = parse(name), given = parse(text.substr(sign + 1));
  const Value symbols = assembly.expander.expand(target), values = assembly.expander.expand(given);
  if (!values.shape.is_scalar()) check_same_size(values, symbols.shape, given.span);
  for (size_t i = 0; i < symbols.items.size(); ++i) {
    if (!can_be_held(assembly.model, symbols.items[i]))
      fail(target.span, "this is no parameter, input or state with a rate");
    assembly.model.warmup_values.push_back({symbols.items[i], values.at(i)});
  }
}

}  // namespace

void add_warmup_values(const Assembly& assembly, const Request& request) {
  for (const std::string& list : request.warmup_set)
    for (const std::string& item : split_list(list))
      assembly.diagnostics.attempt([&] { add_warmup_value(assembly, trimmed(item)); });
}

}  // namespace odec::model
