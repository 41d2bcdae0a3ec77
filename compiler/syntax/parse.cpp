#include "compiler/syntax/parse.h"

#include <ranges>

#include "compiler/syntax/higher_order.h"
#include "compiler/syntax/tokens.h"
#include "grammar/generated/OdeLexer.h"
#include "grammar/generated/OdeParser.h"

namespace odec::syntax {
namespace {

using P = grammar::OdeParser;

Role role_of(const antlr4::Token* token) {
  switch (token->getType()) {
    case P::PARAM: return Role::parameter;
    case P::CONST: return Role::constant;
    case P::STATE: return Role::state;
    case P::UNKNOWN: return Role::unknown;
    case P::INPUT: return Role::input;
    case P::HISTORY: return Role::history;
    default: return Role::noise;
  }
}

bool is_reference(const Expression& e) { return e.kind == Kind::name || e.kind == Kind::index; }

class OdeTreeBuilder : TreeBuilder {
 public:
  using TreeBuilder::TreeBuilder;

  void add_statement(P::StatementContext* c, File& file) {
    if (auto* declarations = c->declarations())
      for (auto* item : declarations->declaration()) {
        file.statements.push_back(declaration(role_of(declarations->role), item));
        file.statements.back().is_stratonovich = declarations->STRATONOVICH() != nullptr;
        if (!item->target()->primes.empty())
          file.statements.push_back(link_derivative(file.statements.back()));
      }
    if (auto* f = c->function()) {
      std::vector<Expression> names = build_all(f->name());
      file.functions.push_back({names.front(), {names.begin() + 1, names.end()}, build(f->expression())});
    }
    if (auto* use = c->use()) file.uses.push_back(use->name() ? build(use->name()) : text(use->TEXT()));
    if (c->event()) file.events.push_back(event(c->event()));
    if (c->summary()) file.summaries.push_back(summary(c->summary()));
    if (auto* o = c->observe())
      file.observations.push_back(
          {Role::definition, reference(o->name(), o->subscripts()), build(o->expression()), loop(o->loop())});
    if (c->dose()) file.dose_rules.push_back(dose_rule(c->dose()));
    if (c->equation()) file.statements.push_back(equation(c->equation()));
  }

  template <class Context>
  Summary summary(Context* c) {
    return {c->name() ? std::optional(build(c->name())) : std::nullopt, build(c->expression())};
  }

  Expression build(P::ExpressionContext* c) {
    if (c->children.size() == 1) return build(c->disjunction());
    std::vector<Expression> operands = build_all(c->expression());
    operands.push_back(build(c->disjunction()));
    return make_node(Kind::conditional, span(c), std::move(operands));
  }

 private:
  Statement declaration(Role role, P::DeclarationContext* c) {
    Expression target = build(c->target());
    if (c->expression() && role == Role::noise)
      fail(span(c->expression()), "a noise has no value of its own");
    if (!c->expression() &&
        (role == Role::parameter || role == Role::constant || role == Role::state || role == Role::history))
      fail(target.span, "`" + target.name + "` needs a value", "as in `" + target.name + " = 1`");
    Expression value = c->expression() ? build(c->expression()) : make_number(target.span, 0);
    return {role, std::move(target), std::move(value)};
  }

  Statement equation(P::EquationContext* c) {
    Expression left = build(c->expression(0));
    if (left.kind == Kind::prime) name_derivative(left.operands.front());
    const bool is_rate = left.kind == Kind::prime && is_reference(left.operands.front());
    const Role role = is_rate ? Role::rate : is_reference(left) ? Role::definition : Role::constraint;
    return {role, std::move(is_rate ? left.operands.front() : left), build(c->expression(1)),
            loop(c->loop())};
  }

  DoseRule dose_rule(P::DoseContext* c) {
    DoseRule rule{reference(c->name(), c->subscripts()), loop(c->loop())};
    for (auto* setting : c->setting())
      rule.settings.emplace_back(build(setting->name()), build(setting->expression()));
    return rule;
  }

  Event event(P::EventContext* c) {
    Event event{.loop = loop(c->loop())};
    const auto read_head = [&](auto* head, Trigger trigger) {
      event.span = span(head);
      event.trigger = trigger;
      if (head->label()) event.name = build(head->label()->name());
      event.arguments = build_all(head->template getRuleContexts<P::ExpressionContext>());
    };
    if (c->when()) read_head(c->when(), c->when()->INITIALLY() ? Trigger::when_initially : Trigger::when);
    if (c->at()) read_head(c->at(), Trigger::at);
    if (c->every()) read_head(c->every(), Trigger::every);
    for (auto* option : c->eventOption()) add_option(option, event);
    for (auto* action : c->action()) {
      if (action->STOP())
        event.stops = true;
      else if (action->REST())
        event.rests = true;
      else if (action->CAPTURE() || action->DRAW())
        (action->DRAW() ? event.draws : event.captures)
            .emplace_back(build(action->name()), build(action->expression()));
      else
        event.assignments.push_back({Role::assignment, build(action->target()), build(action->expression())});
    }
    return event;
  }

  void add_option(P::EventOptionContext* c, Event& event) {
    if (c->CANCELLABLE()) {
      if (event.trigger == Trigger::at || event.trigger == Trigger::every)
        fail(span(c), "only an event with a condition can be cancelled");
      event.is_cancellable = true;
      return;
    }
    std::optional<Expression>& value = c->AFTER() ? event.delay : event.priority;
    if (value) fail(span(c), c->AFTER() ? "this event has two delays" : "this event has two priorities");
    value = build(c->expression());
  }

  template <class Context>
  std::vector<Expression> build_all(const std::vector<Context*>& contexts) {
    std::vector<Expression> result;
    result.reserve(contexts.size());
    for (Context* context : contexts) result.push_back(build(context));
    return result;
  }

  template <class Context>
  Expression chain(const std::vector<Context*>& operands, std::vector<Operator> operators) {
    if (operands.size() == 1) return build(operands.front());
    return make_chain(span(operands.front()).through(span(operands.back())), build_all(operands),
                      std::move(operators));
  }

  static std::vector<Operator> operators(const std::vector<antlr4::Token*>& tokens) {
    std::vector<Operator> result(tokens.size());
    std::ranges::transform(tokens, result.begin(), operator_of<P>);
    return result;
  }

  Expression build(P::DisjunctionContext* c) {
    return chain(c->conjunction(), std::vector(c->OR().size(), Operator::logical_or));
  }
  Expression build(P::ConjunctionContext* c) {
    return chain(c->comparison(), std::vector(c->AND().size(), Operator::logical_and));
  }
  Expression build(P::ComparisonContext* c) {
    Expression result = chain(c->sum(), operators(c->operators));
    for (size_t i = c->NOT().size(); i > 0; --i)
      result = make_unary(Kind::logical_not, span(c), std::move(result));
    return result;
  }
  Expression build(P::SumContext* c) { return chain(c->product(), operators(c->operators)); }
  Expression build(P::ProductContext* c) { return chain(c->power(), operators(c->operators)); }

  Expression build(P::PowerContext* c) {
    std::optional<Expression> tail;
    const std::vector<P::OperandContext*> operands = c->operand();
    for (P::OperandContext* operand : operands | std::views::reverse) {
      Expression base = build(operand->primary());
      for (const antlr4::Token* prime : operand->primes)
        for (int i = prime->getType() == P::PRIME ? 1 : 2; i > 0; --i)
          base = make_unary(Kind::prime, span(operand->primary()).through(span(prime)), std::move(base));
      base = delayed(std::move(base), operand->pastTime());
      tail = tail ? make_binary(Operator::power, std::move(base), std::move(*tail)) : std::move(base);
      if (std::ranges::count(operand->signs, P::MINUS, &antlr4::Token::getType) % 2 == 1)
        tail = make_unary(Kind::negate, span(operand).through(span(c)), std::move(*tail));
    }
    return std::move(*tail);
  }

  Expression build(P::PrimaryContext* c) {
    if (c->start->getType() == P::NUMBER) return number(c->start);
    if (c->TEXT()) return text(c->TEXT());
    if (c->expression()) return bracketed(c);
    if (c->name() && !c->OPEN_PAREN()) return delayed(reference(c->name(), c->subscripts()), c->pastTime());
    std::vector<Expression> operands = items(c->items());
    if (c->name()) return make_node(Kind::call, span(c), std::move(operands), build(c->name()).name);
    return c->items()->loop() ? std::move(operands.front())
                              : make_node(Kind::list, span(c), std::move(operands));
  }

  Expression delayed(Expression subject, P::PastTimeContext* c) {
    if (!c) return subject;
    const Span whole = subject.span.through(span(c));
    return make_node(Kind::delayed, whole, {std::move(subject), build(c->expression())});
  }

  Expression bracketed(P::PrimaryContext* c) {
    Expression inner = build(c->expression());
    if (!is_reference(inner)) inner.span = span(c);
    return inner;
  }

  std::vector<Expression> items(P::ItemsContext* c) {
    if (!c) return {};
    std::vector<Expression> operands = build_all(c->expression());
    if (!c->loop()) return operands;
    std::ranges::move(loop(c->loop()), std::back_inserter(operands));
    return {make_node(Kind::comprehension, span(c), std::move(operands))};
  }

  Loop loop(P::LoopContext* c) {
    if (!c) return {};
    Loop clauses = build_all(c->binding());
    if (c->expression()) clauses.push_back(build(c->expression()));
    return clauses;
  }

  Expression build(P::BindingContext* c) {
    return make_node(Kind::binding, span(c), build_all(c->expression()), build(c->name()).name);
  }

  Expression build(P::SubscriptContext* c) {
    if (c->binding()) return build(c->binding());
    return c->DOTS() ? make_node(Kind::range, span(c), build_all(c->expression())) : build(c->expression(0));
  }

  Expression build(P::TargetContext* c) {
    Expression target = reference(c->name(), c->subscripts());
    target.span = span(c);
    for (const antlr4::Token* prime : c->primes) target.name += prime->getType() == P::PRIME ? "'" : "''";
    return target;
  }

  Expression reference(P::NameContext* name, P::SubscriptsContext* subscripts) {
    if (!subscripts) return build(name);
    return make_node(Kind::index, span(name).through(span(subscripts)), build_all(subscripts->subscript()),
                     build(name).name);
  }

  Expression build(P::NameContext* c) {
    const Span where = span(c);
    const std::string_view name = where.text();
    return make_name(where, std::string(name.front() == '`' ? name.substr(1, name.size() - 2) : name));
  }

  Expression text(antlr4::tree::TerminalNode* node) {
    const Span where = span(node->getSymbol());
    std::string_view content = where.text();
    constexpr size_t typographic_quote = std::string_view("“").size();
    content.remove_prefix(content.front() == '"' ? 1 : typographic_quote);
    content.remove_suffix(content.back() == '"' ? 1 : typographic_quote);
    return make_node(Kind::text, where, {}, std::string(content));
  }
};

// Parses the tokens of one statement. `read` names the rule and builds the tree.
template <class Read>
auto parse_tokens(P& parser, const SourcePtr& source, std::span<const Token> tokens, Read read) {
  check_tokens(source, tokens);
  const TokenFeed feed(parser, tokens);
  try {
    return read(parser, OdeTreeBuilder(source));
  } catch (const Mismatch& mismatch) {
    throw SourceError(explain(source, tokens, mismatch));
  }
}

template <class Read>
auto parse_flag(const SourcePtr& source, Read read) {
  const auto statements = split_statements(source);
  if (statements.empty()) fail({source}, "expected a value, found nothing");
  if (statements.size() > 1)
    fail(span_of(source, statements[1].front()), "expected one expression, found more");
  P parser(nullptr);
  return parse_tokens(parser, source, statements.front(), read);
}

}  // namespace

File parse_file(const SourcePtr& source, Diagnostics& diagnostics) {
  File file{.source = source};
  P parser(nullptr);
  for (const std::vector<Token>& tokens : split_statements(source))
    diagnostics.attempt([&] {
      parse_tokens(parser, source, tokens,
                   [&](P& p, OdeTreeBuilder builder) { builder.add_statement(p.statement(), file); });
    });
  return file;
}

File parse_file(const SourcePtr& source) {
  Diagnostics diagnostics;
  File file = parse_file(source, diagnostics);
  diagnostics.throw_if_any();
  return file;
}

Expression parse_expression(const SourcePtr& source) {
  return parse_flag(
      source, [](P& p, OdeTreeBuilder builder) { return builder.build(p.expressionFlag()->expression()); });
}

Summary parse_summary(const SourcePtr& source) {
  return parse_flag(source, [](P& p, OdeTreeBuilder builder) { return builder.summary(p.summaryFlag()); });
}

bool is_plain_name(const std::string& name) {
  const std::vector<Token> tokens = tokenize<grammar::OdeLexer>(name);
  if (tokens.size() != 1 || tokens[0].end - tokens[0].begin != name.size()) return false;
  // These two begin a statement only where a name follows, and `dose` is a common name itself.
  return tokens[0].type == P::NAME || tokens[0].type == P::DOSE || tokens[0].type == P::OBSERVE;
}

}  // namespace odec::syntax
