#include "compiler/syntax/tree.h"

#include <algorithm>

#include "compiler/support/diagnostics.h"

namespace odec::syntax {

Expression make_number(const Span& span, double value) { return {.span = span, .number = value}; }

Expression make_name(const Span& span, std::string name) {
  return {.kind = Kind::name, .span = span, .name = std::move(name)};
}

Expression make_node(Kind kind, const Span& span, std::vector<Expression> operands, std::string name) {
  int height = 0;
  for (const Expression& operand : operands) height = std::max(height, operand.height + 1);
  if (height > max_height)
    fail(span, "this expression has more than " + std::to_string(max_height) + " levels of operations",
         "give names to its parts");
  return {
      .kind = kind, .height = height, .span = span, .name = std::move(name), .operands = std::move(operands)};
}

Expression make_unary(Kind kind, const Span& span, Expression operand) {
  std::vector<Expression> operands;
  operands.push_back(std::move(operand));
  return make_node(kind, span, std::move(operands));
}

Expression make_chain(const Span& span, std::vector<Expression> operands, std::vector<Operator> operators) {
  if (operators.empty()) return std::move(operands.front());
  const Kind kind = operators.front() >= Operator::less ? Kind::comparison : Kind::chain;
  Expression chain = make_node(kind, span, std::move(operands));
  chain.operators = std::move(operators);
  return chain;
}

Expression make_binary(Operator op, Expression left, Expression right) {
  const bool in_order = left.span.source == right.span.source && left.span.end <= right.span.end;
  const Span span = in_order ? left.span.through(right.span) : left.span;
  // A chain applies from the left, so it can grow longer instead of higher.
  if (left.kind == Kind::chain && op < Operator::less && right.height < max_height) {
    left.height = std::max(left.height, right.height + 1);
    left.span = span;
    left.operands.push_back(std::move(right));
    left.operators.push_back(op);
    return left;
  }
  std::vector<Expression> operands;
  operands.push_back(std::move(left));
  operands.push_back(std::move(right));
  return make_chain(span, std::move(operands), {op});
}

}  // namespace odec::syntax
