// Runs ANTLR's lexers and parsers on our terms: byte offsets, one statement at a time, and a stop at the
// first mismatch, which the caller puts into words.
#pragma once

#include <fmt/format.h>  // first, because it needs the macro EOF, which ANTLR removes

#include <antlr4-runtime.h>

#include <span>

#include "compiler/syntax/parse.h"

namespace odec::syntax {

// Brackets and `if` within each other. It bounds the recursion of the parsers.
constexpr size_t max_nesting = 200;
[[noreturn]] void fail_on_nesting(const Span& span);

struct Token {
  size_t type;
  std::uint32_t begin;
  std::uint32_t end;
};

inline Span span_of(const SourcePtr& source, const Token& token) { return {source, token.begin, token.end}; }

std::vector<Token> read_tokens(antlr4::Lexer& lexer, std::string_view text);

template <class Lexer>
std::vector<Token> tokenize(std::string_view text) {
  antlr4::ANTLRInputStream input(text);
  Lexer lexer(&input);
  return read_tokens(lexer, text);
}

// The grammars agree on the names of these tokens.
template <class Parser>
Operator operator_of(const antlr4::Token* token) {
  if constexpr (requires { Parser::MATRIX_TIMES; })
    if (token->getType() == Parser::MATRIX_TIMES) return Operator::matrix_multiply;
  switch (token->getType()) {
    case Parser::PLUS: return Operator::add;
    case Parser::MINUS: return Operator::subtract;
    case Parser::TIMES: return Operator::multiply;
    case Parser::DIVIDE: return Operator::divide;
    case Parser::MODULO: return Operator::modulo;
    case Parser::POWER: return Operator::power;
    case Parser::AND: return Operator::logical_and;
    case Parser::OR: return Operator::logical_or;
    case Parser::LESS: return Operator::less;
    case Parser::LESS_EQUAL: return Operator::less_equal;
    case Parser::GREATER: return Operator::greater;
    case Parser::GREATER_EQUAL: return Operator::greater_equal;
    case Parser::EQUAL: return Operator::equal;
    default: return Operator::not_equal;
  }
}

// What a parser throws.
struct Mismatch : std::exception {
  Mismatch(size_t position, antlr4::misc::IntervalSet expected)
      : position(position), expected(std::move(expected)) {}
  size_t position;  // of the token that does not fit; the number of tokens if they end too soon
  antlr4::misc::IntervalSet expected;
};

// Hands tokens to a parser. The parse tree lasts as long as this object does.
class TokenFeed {
 public:
  TokenFeed(antlr4::Parser& parser, std::span<const Token> tokens);
  ~TokenFeed();
  TokenFeed(const TokenFeed&) = delete;
  TokenFeed& operator=(const TokenFeed&) = delete;

 private:
  antlr4::Parser& parser_;
  antlr4::ListTokenSource source_;
  antlr4::BufferedTokenStream stream_;
};

// The base of the classes that turn a parse tree into our own.
class TreeBuilder {
 public:
  explicit TreeBuilder(SourcePtr source) : source_(std::move(source)) {}

 protected:
  Span span(const antlr4::Token* token) const;
  Span span(const antlr4::ParserRuleContext* rule) const {
    return span(rule->start).through(span(rule->stop));
  }
  Expression number(const antlr4::Token* token) const;

 private:
  SourcePtr source_;
};

}  // namespace odec::syntax
