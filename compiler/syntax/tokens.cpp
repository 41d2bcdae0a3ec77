#include "compiler/syntax/tokens.h"

#include <support/Utf8.h>

#include "compiler/support/spelling.h"
#include "grammar/generated/OdeLexer.h"

namespace odec::syntax {
namespace {

using T = grammar::OdeLexer;

constexpr size_t max_statements = 250'000;
constexpr size_t max_statement_tokens = 500'000;

bool is_among(size_t type, std::initializer_list<size_t> types) { return std::ranges::contains(types, type); }
bool is_opener(size_t type) { return is_among(type, {T::OPEN_PAREN, T::OPEN_BRACKET, T::OPEN_BRACE}); }
bool is_closer(size_t type) { return is_among(type, {T::CLOSE_PAREN, T::CLOSE_BRACKET, T::CLOSE_BRACE}); }
size_t closer_of(size_t opener) {
  return opener == T::OPEN_PAREN     ? T::CLOSE_PAREN
         : opener == T::OPEN_BRACKET ? T::CLOSE_BRACKET
                                     : T::CLOSE_BRACE;
}

bool wants_more(size_t type) {
  return is_among(
      type, {T::PLUS,  T::MINUS,      T::TIMES,   T::DIVIDE,        T::MODULO, T::MATRIX_TIMES, T::POWER,
             T::LESS,  T::LESS_EQUAL, T::GREATER, T::GREATER_EQUAL, T::EQUAL,  T::NOT_EQUAL,    T::AND,
             T::OR,    T::NOT,        T::IF,      T::THEN,          T::ELSE,   T::ASSIGN,       T::DOTS,
             T::COMMA, T::COLON,      T::TILDE});
}

bool is_reserved(size_t type) { return is_among(type, {T::IF, T::THEN, T::ELSE, T::AND, T::OR, T::NOT}); }

bool ends_value(size_t type) {
  return is_among(type,
                  {T::NAME, T::QUOTED_NAME, T::DOSE, T::NUMBER, T::PRIME, T::CLOSE_PAREN, T::CLOSE_BRACKET});
}

[[noreturn]] void fail_on_stray(const Span& span) {
  static const std::map<std::string_view, std::string_view> advice{
      {"&", "write `and`"},
      {"|", "write `or`, or `abs(x)`"},
      {"!", "write `not`"},
      {"~", "write `not`, or `!=`"},
      {"²", "write `^2`"},
      {"³", "write `^3`"},
      {"√", "write `sqrt(x)`"},
      {"?", "write `if c then a else b`"},
      {"\\", "a line goes on by itself after an operator or a comma, and inside brackets"}};
  const std::string_view text = span.text();
  if (text == "\ufffd") fail(span, "this character is not valid UTF-8", "save the file as UTF-8");
  if (text == "`") fail(span, "this backtick does not enclose a name");
  if (text == "\"" || text == "“") fail(span, "this quotation mark is never closed");
  const auto found = advice.find(text);
  fail(span,
       fmt::format("the character `{}` (U+{:04X}) has no meaning here", text,
                   static_cast<std::uint32_t>(antlrcpp::Utf8::decode(text).first)),
       found == advice.end() ? "" : std::string(found->second));
}

std::string describe_expected(const antlr4::misc::IntervalSet& expected) {
  static constexpr std::pair<size_t, std::string_view> descriptions[] = {
      {T::NUMBER, "a value"},    {T::NAME, "a name"},
      {T::TILDE, "`~`"},         {T::ASSIGN, "`=`"},
      {T::THEN, "`then`"},       {T::ELSE, "`else`"},
      {T::OPEN_BRACE, "`{`"},    {T::CLOSE_PAREN, "`)`"},
      {T::CLOSE_BRACKET, "`]`"}, {T::CLOSE_BRACE, "`}`"},
      {T::OPEN_PAREN, "`(`"},    {T::DOTS, "`..`"},
      {T::IN, "`in`"},           {T::EOF, "the end of the statement"}};
  for (const auto& [type, description] : descriptions)
    if (expected.contains(type)) return std::string(description);
  return "";
}

std::string advise(const SourcePtr& source, std::span<const Token> tokens, const Mismatch& mismatch) {
  const size_t at = mismatch.position;
  const size_t found = at < tokens.size() ? tokens[at].type : T::EOF;
  const size_t previous = at > 0 ? tokens[at - 1].type : T::EOF;
  if (at == 1 && previous == T::NAME && (found == T::NAME || found == T::TEXT)) {
    const std::vector<std::string> words{"param", "const", "state", "unknown", "input",   "noise",
                                         "fn",    "use",   "when",  "every",   "summary", "observe"};
    const auto nearest = nearest_name(span_of(source, tokens[0]).text(), words);
    return nearest ? "did you mean `" + *nearest + "` before it?"
                   : "a declaration starts with `param`, `const`, `state` or `fn`";
  }
  if (found == T::DIVIDE && (at == 0 || previous == T::DIVIDE)) return "a comment starts with `#`";
  if (found == T::MODULO && at == 0) return "a comment starts with `#`";
  if ((at == 0 && wants_more(found) && found != T::ASSIGN) ||
      (found == T::EOF && is_among(tokens[0].type, {T::PLUS, T::MINUS})))
    return "to continue a line, end it with the operator";
  const auto expects = [&](size_t type) { return mismatch.expected.contains(type); };
  if ((is_reserved(previous) && found == T::ASSIGN) ||
      (is_reserved(found) && expects(T::NAME) && !expects(T::NUMBER)))
    return "as a name, a word of conditions goes in backticks";
  if (is_among(found, {T::IF, T::NOT}) && wants_more(previous)) return "put brackets around this part";
  if (tokens[0].type == T::SUMMARY && expects(T::ASSIGN))
    return "a summary needs a name, as in `summary m = mean(x)`";
  if (found == T::NUMBER && previous == T::COMMA) return "decimals are written with a point";
  if (!ends_value(previous) || expects(T::IN) || expects(T::OPEN_PAREN)) return "";
  if (found == T::ASSIGN)
    return expects(T::EOF) ? "is the line before unfinished, or a `;` missing?" : "to compare, write `==`";
  if (found == T::NAME && at + 1 < tokens.size() && tokens[at + 1].type == T::ASSIGN)
    return "is a `,` or `;` missing before it?";
  if (is_among(found, {T::NAME, T::QUOTED_NAME, T::NUMBER, T::OPEN_PAREN}) && !expects(T::THEN) &&
      !expects(T::ELSE))
    return "is an operator such as `*` missing before it?";
  return "";
}

}  // namespace

std::vector<std::vector<Token>> split_statements(const SourcePtr& source) {
  const std::vector<Token> tokens = tokenize<T>(source->text);
  std::vector<std::vector<Token>> statements(1);
  std::vector<size_t> open;
  for (size_t i = 0; i < tokens.size(); ++i) {
    Token token = tokens[i];
    std::vector<Token>& statement = statements.back();
    if (token.type == T::LINE_BREAK) {
      const bool goes_on = (!open.empty() && open.back() != T::OPEN_BRACE) || statement.empty() ||
                           wants_more(statement.back().type) ||
                           (i + 1 < tokens.size() &&
                            is_among(tokens[i + 1].type, {T::LINE_BREAK, T::THEN, T::ELSE, T::OPEN_BRACE}));
      if (goes_on) continue;
      token.type = T::SEMICOLON;
    }
    if (statements.size() > max_statements && token.type != T::SEMICOLON)
      fail(span_of(source, token),
           fmt::format("this file has more than the limit of {} statements", max_statements));
    if (is_opener(token.type)) open.push_back(token.type);
    if (is_closer(token.type) && !open.empty()) open.pop_back();

    if (token.type == T::SEMICOLON && open.empty()) {
      if (!statement.empty()) statements.emplace_back();
    } else if (token.type == T::NUMBER_AND_DOTS) {
      statement.push_back({T::NUMBER, token.begin, token.end - 2});
      statement.push_back({T::DOTS, token.end - 2, token.end});
    } else {
      statement.push_back(token);
    }
  }
  if (statements.back().empty()) statements.pop_back();
  return statements;
}

void check_tokens(const SourcePtr& source, std::span<const Token> statement) {
  if (statement.size() > max_statement_tokens)
    fail(span_of(source, statement.front()),
         fmt::format("this statement is longer than the limit of {} tokens", max_statement_tokens));
  std::vector<Token> open;
  // The `if` of a loop has no `else`.
  const auto drop_conditions = [&] {
    while (!open.empty() && open.back().type == T::IF) open.pop_back();
  };
  for (const Token& token : statement) {
    if (token.type == T::STRAY || (token.type == T::TILDE && statement.front().type != T::OBSERVE))
      fail_on_stray(span_of(source, token));
    if (token.type == T::ELSE && !open.empty() && open.back().type == T::IF) open.pop_back();
    if (is_opener(token.type) || token.type == T::IF) open.push_back(token);
    if (open.size() > max_nesting) fail_on_nesting(span_of(source, token));
    if (!is_closer(token.type)) continue;
    drop_conditions();
    const Span closer = span_of(source, token);
    if (open.empty()) fail(closer, fmt::format("this `{}` closes nothing", closer.text()));
    if (closer_of(open.back().type) != token.type) break;
    open.pop_back();
  }
  drop_conditions();
  if (open.empty()) return;
  const Span opener = span_of(source, open.back());
  fail(opener, fmt::format("this `{}` is never closed", opener.text()));
}

Diagnostic explain(const SourcePtr& source, std::span<const Token> statement, const Mismatch& mismatch) {
  const bool at_end = mismatch.position >= statement.size();
  const Span span = at_end ? Span{source, statement.back().end, statement.back().end}
                           : span_of(source, statement[mismatch.position]);
  const bool at_line_end = span.text() == "\n" || span.text() == "\r";
  const std::string found = at_end        ? "the end of the statement"
                            : at_line_end ? "the end of the line"
                                          : fmt::format("`{}`", span.text());
  const std::string expected = mismatch.position == 0 ? "" : describe_expected(mismatch.expected);
  return {
      span,
      expected.empty() ? "did not expect " + found + " here" : "expected " + expected + ", found " + found,
      advise(source, statement, mismatch)};
}

}  // namespace odec::syntax
