#include "rules/lexer.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"
#include "base/text/utf8.h"
#include "rules/node.h"

namespace rules {
namespace {

/// A longer symbol comes before any that is its prefix, so the first match is the longest.
constexpr std::array<std::string_view, 19> kSymbols = {"->>", "->", "::", "<=", ">=", "<>", "!=", "<", ">", "=",
                                                       "+",   "-",  "*",  "/",  "%",  "(",  ")",  ",", "."};

struct ForeignSyntax {
  std::string_view written;
  std::string_view meant;
};
constexpr std::array<ForeignSyntax, 3> kForeignSyntax = {{{"==", "="}, {"&&", "AND"}, {"||", "OR"}}};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Text copied from a web page has these, which would otherwise pass for letters.
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

bool is_word_letter(std::string_view source, size_t at) {
  if (at == source.size() || source.substr(at).starts_with(kNoBreakSpace)) return false;
  const char letter = source[at];
  const int lower = letter | 0x20;
  return (lower >= 'a' && lower <= 'z') || is_digit(letter) || letter == '_' || letter == '$' || (letter & 0x80) != 0;
}

/// A doubled quote stands for one.
base::Result<Token> take_quoted(std::string_view source, size_t& at) {
  const char quote = source[at];
  Token token{quote == '"' ? Token::Kind::kQuotedName : Token::Kind::kString, at};
  for (++at; at < source.size(); ++at) {
    if (source[at] == quote) {
      ++at;
      if (!source.substr(at).starts_with(quote)) return token;
    }
    token.text += source[at];
  }
  return error_at(source, token.at, "this quote is never closed").fix("add the closing {}", quote);
}

/// Letters that follow are taken too, so that 10px is one bad number.
Token take_number(std::string_view source, size_t& at) {
  const size_t start = at;
  const auto exponent_sign = [&] { return (source[at] == '+' || source[at] == '-') && (source[at - 1] | 0x20) == 'e'; };
  while (at < source.size() && (is_word_letter(source, at) || source[at] == '.' || exponent_sign())) ++at;
  return {Token::Kind::kNumber, start, std::string(source.substr(start, at - start))};
}

base::Result<Token> take_token(std::string_view source, size_t& at) {
  const size_t start = at;
  const std::string_view rest = source.substr(at);
  if (rest[0] == '\'' || rest[0] == '"') return take_quoted(source, at);
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) return take_number(source, at);
  if (is_word_letter(source, at)) {
    while (is_word_letter(source, at)) ++at;
    return Token{Token::Kind::kWord, start, base::to_lower(rest.substr(0, at - start))};
  }
  for (const auto& [written, meant] : kForeignSyntax) {
    if (rest.starts_with(written)) return error_at(source, at, "rules have no such operator").fix("write {}", meant);
  }
  for (const std::string_view symbol : kSymbols) {
    if (!rest.starts_with(symbol)) continue;
    at += symbol.size();
    return Token{Token::Kind::kSymbol, start, std::string(symbol == "!=" ? "<>" : symbol)};
  }
  return error_at(source, at, "unexpected character");
}

/// Passes white space and -- comments.
size_t next_start(std::string_view source, size_t at) {
  for (;;) {
    at = std::min(source.find_first_not_of(" \t\r\n", at), source.size());
    if (source.substr(at).starts_with(kNoBreakSpace)) {
      at += kNoBreakSpace.size();
    } else if (source.substr(at).starts_with("--")) {
      at = source.find('\n', at);
    } else {
      return at;
    }
  }
}

}  // namespace

base::Result<> check_encoding(std::string_view source) {
  if (base::is_utf8(source)) return {};
  return base::bad_usage("this text is not valid UTF-8").fix("write it, and any variable that it names, in UTF-8");
}

base::Result<std::vector<Token>> tokenize(std::string_view source, size_t start) {
  std::vector<Token> tokens;
  size_t at = next_start(source, start);
  for (; at < source.size() && !source.substr(at).starts_with(kPlaceholderEnd); at = next_start(source, at)) {
    WT_ASSIGN(Token token, take_token(source, at));
    tokens.push_back(std::move(token));
  }
  tokens.push_back({Token::Kind::kEnd, at, std::string(source.substr(at, kPlaceholderEnd.size()))});
  return tokens;
}

}  // namespace rules
