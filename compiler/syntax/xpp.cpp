#include "compiler/syntax/xpp.h"

#include "compiler/syntax/antlr.h"
#include "grammar/generated/XppLexer.h"
#include "grammar/generated/XppParser.h"

namespace odec::syntax::xpp {
namespace {

using P = grammar::XppParser;

class Builder : TreeBuilder {
 public:
  using TreeBuilder::TreeBuilder;

  Equation build(P::EquationContext* c) {
    P::LeftContext* left = c->left();
    Equation equation{.form = left->BANG() ? Form::derived : Form::fixed, .value = build(c->formula())};
    for (auto* node : left->NAME()) equation.names.push_back(name(node));
    if (left->NUMBER() && number(left->NUMBER()->getSymbol()).number != 0)
      fail(span(left->NUMBER()->getSymbol()), "the only number that can stand here is 0");
    if (left->OVER_DT()) {
      std::string& state = equation.names.front().name;
      if (state.size() < 2 || state.front() != 'd') fail(span(left), "a rate is written `dx/dt` or `x'`");
      state.erase(0, 1);
    }
    if (left->PRIME() || left->OVER_DT())
      equation.form = Form::rate;
    else if (left->NUMBER())
      equation.form = left->OPEN() ? Form::initial : Form::constraint;
    else if (left->OPEN())
      equation.form = Form::function;
    return equation;
  }

  Flag build(P::FlagContext* c) {
    Flag flag{build(c->formula())};
    for (auto* assignment : c->assignment())
      flag.assignments.push_back({Role::assignment, name(assignment->NAME()), build(assignment->formula())});
    return flag;
  }

  Expression build(P::LoneFormulaContext* c) { return build(c->formula()); }

 private:
  Expression name(antlr4::tree::TerminalNode* node) {
    const Span where = span(node->getSymbol());
    return make_name(where, std::string(where.text()));
  }

  template <class Context>
  Expression chain(const std::vector<Context*>& operands, const std::vector<antlr4::Token*>& operators) {
    Expression result = build(operands.front());
    for (size_t i = 0; i < operators.size(); ++i)
      result = make_binary(operator_of<P>(operators[i]), std::move(result), build(operands[i + 1]));
    return result;
  }

  Expression build(P::FormulaContext* c) { return chain(c->product(), c->operators); }
  Expression build(P::ProductContext* c) { return chain(c->factor(), c->operators); }

  Expression build(P::FactorContext* c) {
    Expression result = build(c->primary());
    for (auto* tail : c->tail()) {
      Expression right = build(tail->primary());
      if (tail->MINUS()) right = make_unary(Kind::negate, span(tail), std::move(right));
      result = make_binary(operator_of<P>(tail->op), std::move(result), std::move(right));
    }
    for (auto prefix = c->prefixes.rbegin(); prefix != c->prefixes.rend(); ++prefix)
      if (const size_t type = (*prefix)->getType(); type != P::PLUS)
        result = make_unary(type == P::NOT ? Kind::logical_not : Kind::negate, span(c), std::move(result));
    return result;
  }

  Expression build(P::PrimaryContext* c) {
    if (c->NUMBER()) return number(c->start);
    std::vector<Expression> operands;
    for (auto* formula : c->formula()) operands.push_back(build(formula));
    if (c->IF()) return make_node(Kind::conditional, span(c), std::move(operands));
    if (!c->NAME()) return std::move(operands.front());
    if (!operands.empty()) return make_node(Kind::call, span(c), std::move(operands), name(c->NAME()).name);
    return make_name(span(c), name(c->NAME()).name + (c->PRIME() ? "'" : ""));
  }
};

template <class Context>
auto parse(const Span& text, Context* (P::*rule)()) {
  std::vector<Token> tokens = tokenize<grammar::XppLexer>(text.text());
  int depth = 0;
  for (Token& token : tokens) {
    token.begin += text.begin;
    token.end += text.begin;
    depth += (token.type == P::OPEN || token.type == P::OPEN_BRACE) -
             (token.type == P::CLOSE || token.type == P::CLOSE_BRACE);
    if (std::cmp_greater(depth, max_nesting)) fail_on_nesting(span_of(text.source, token));
  }
  P parser(nullptr);
  const TokenFeed feed(parser, tokens);
  try {
    return Builder(text.source).build((parser.*rule)());
  } catch (const Mismatch& mismatch) {
    if (mismatch.position >= tokens.size())
      fail({text.source, text.end, text.end}, "this XPPAUT line ends too soon",
           depth > 0 ? "a bracket is still open" : "");
    const Span found = span_of(text.source, tokens[mismatch.position]);
    fail(found, fmt::format("did not expect `{}` here in an XPPAUT file", found.text()));
  }
}

}  // namespace

Equation parse_equation(const Span& text) { return parse(text, &P::equation); }
Flag parse_flag(const Span& text) { return parse(text, &P::flag); }
Expression parse_formula(const Span& text) { return parse(text, &P::loneFormula); }

}  // namespace odec::syntax::xpp
