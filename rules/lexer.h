#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace rules {

struct Token {
  enum class Kind { kWord, kQuotedName, kString, kNumber, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  size_t at = 0;
  std::string text;  ///< Without quotes. A word is in lower case.
};

inline constexpr std::string_view kPlaceholderEnd = "}}";

/// Refuses a rule or template that is not UTF-8, since it would match no row's text and give no valid JSON.
base::Result<> check_encoding(std::string_view source);

/// Splits `source` from byte `start` on. The last token is kEnd: the end of `source`, or else a kPlaceholderEnd, which
/// is then its text.
base::Result<std::vector<Token>> tokenize(std::string_view source, size_t start);

}  // namespace rules
