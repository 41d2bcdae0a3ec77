#include "compiler/symbolic/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {

std::string print(std::span<const Expr> roots, std::span<const std::string> labels) {
  std::string text;
  ExprMap<std::string> names;
  size_t operations = 0;
  for (const Expr node : post_order(roots)) {
    if (node.operands().empty()) {
      names[node] = node.op() == Op::numbers ? fmt::format("[{}]", fmt::join(node.numbers(), ", "))
                    : node.constant()        ? fmt::to_string(*node.constant())
                                             : node.name();
      continue;
    }
    names[node] = fmt::format("%{}", operations++);
    text += fmt::format("{} = {}", names[node], info(node.op()).name);
    for (const Expr operand : node.operands()) text += " " + names.at(operand);
    text += "\n";
  }
  for (size_t i = 0; i < roots.size(); ++i) text += fmt::format("{} = {}\n", labels[i], names.at(roots[i]));
  return text;
}

}  // namespace odec::symbolic
