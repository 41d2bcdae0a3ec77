#include "compiler/syntax/antlr.h"

#include <support/Utf8.h>

#include <charconv>

#include "compiler/support/files.h"
#include "compiler/support/text.h"

namespace odec::syntax {
namespace {

class StopAtMismatch : public antlr4::DefaultErrorStrategy {
 public:
  void sync(antlr4::Parser* /*parser*/) override {}
  antlr4::Token* recoverInline(antlr4::Parser* parser) override {
    throw Mismatch(parser->getCurrentToken()->getTokenIndex(), parser->getExpectedTokens());
  }
  void reportError(antlr4::Parser* parser, const antlr4::RecognitionException& error) override {
    const antlr4::Token* token = error.getOffendingToken();
    // After looking ahead, the parser knows only what it expected where it set out.
    throw Mismatch(token->getTokenIndex(), token == parser->getCurrentToken() ? error.getExpectedTokens()
                                                                              : antlr4::misc::IntervalSet());
  }
};

std::vector<std::unique_ptr<antlr4::Token>> to_antlr(std::span<const Token> tokens) {
  std::vector<std::unique_ptr<antlr4::Token>> result;
  const auto add = [&](const Token& token) {
    auto copy = std::make_unique<antlr4::CommonToken>(token.type);
    copy->setStartIndex(token.begin);
    copy->setStopIndex(token.end);
    result.push_back(std::move(copy));
  };
  std::ranges::for_each(tokens, add);
  add({antlr4::Token::EOF});
  return result;
}

}  // namespace

SourcePtr decode(const Source& source) {
  if (source.text.size() > max_file_size)
    throw UserError(source.name + " is larger than the limit of " + std::to_string(max_file_size >> 20) +
                    " MiB");
  std::string text = is_utf16(source.text) ? from_utf16(source.text, source.name) : source.text;
  if (text.starts_with("\ufeff")) text.erase(0, std::string_view("\ufeff").size());
  if (text.contains('\0')) throw UserError(source.name + " is not a text file in UTF-8");
  if (std::ranges::any_of(text, [](unsigned char c) { return c >= 0x80; }))
    text = antlrcpp::Utf8::lenientEncode(antlrcpp::Utf8::lenientDecode(text));
  return std::make_shared<Source>(source.name, std::move(text));
}

SourcePtr read_source(const std::filesystem::path& path, const Span& mention) {
  // Opening a pipe could wait for ever.
  if (std::error_code unreadable; is_other(status(path, unreadable)))
    fail(mention, path.string() + " is not a plain file");
  try {
    return decode({path.string(), read_file(path, max_file_size)});
  } catch (const UserError& error) {
    fail(mention, error.what());
  }
}

void fail_on_nesting(const Span& span) {
  fail(span, fmt::format("this is nested deeper than the limit of {} levels", max_nesting));
}

std::vector<Token> read_tokens(antlr4::Lexer& lexer, std::string_view text) {
  // ANTLR counts characters, and passes over a byte-order mark.
  size_t characters = 0;
  std::uint32_t bytes = text.starts_with("\ufeff") ? std::string_view("\ufeff").size() : 0;
  const auto advance_to = [&](size_t character) {
    for (; characters < character; ++characters) bytes += antlrcpp::Utf8::decode(text.substr(bytes)).second;
    return bytes;
  };
  std::vector<Token> tokens;
  for (auto token = lexer.nextToken(); token->getType() != antlr4::Token::EOF; token = lexer.nextToken())
    tokens.push_back(
        {token->getType(), advance_to(token->getStartIndex()), advance_to(token->getStopIndex() + 1)});
  return tokens;
}

TokenFeed::TokenFeed(antlr4::Parser& parser, std::span<const Token> tokens)
    : parser_(parser), source_(to_antlr(tokens)), stream_(&source_) {
  parser.setErrorHandler(std::make_shared<StopAtMismatch>());
  parser.getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(
      antlr4::atn::PredictionMode::SLL);
  parser.setTokenStream(&stream_);
}

TokenFeed::~TokenFeed() { parser_.setTokenStream(nullptr); }

Span TreeBuilder::span(const antlr4::Token* token) const {
  return {source_, static_cast<std::uint32_t>(token->getStartIndex()),
          static_cast<std::uint32_t>(token->getStopIndex())};
}

Expression TreeBuilder::number(const antlr4::Token* token) const {
  const Span where = span(token);
  std::string digits;
  for (const char32_t c : antlrcpp::Utf8::lenientDecode(where.text()))
    digits += c < 0x80 ? static_cast<char>(c) : '-';  // a typographic minus in the exponent
  double value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
    fail(where, "this number is outside the range of double precision");
  return make_number(where, value);
}

}  // namespace odec::syntax
