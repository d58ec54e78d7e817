#include "rules/node.h"

#include <algorithm>

#include "base/text/text.h"

namespace rules {
namespace {

constexpr std::string_view kAtCharacter = ", at character ";

/// The number in a message of error_at(). Empty if it has none.
std::string_view character_digits(std::string_view message) {
  const size_t at = message.find(kAtCharacter);
  message.remove_prefix(at == std::string_view::npos ? message.size() : at + kAtCharacter.size());
  return message.substr(0, message.find_first_not_of("0123456789"));
}

}  // namespace

base::Failure error_at(std::string_view source, size_t at, std::string_view what) {
  constexpr size_t kExcerptBytes = 40;
  if (at >= source.size()) return base::bad_usage("{}, at the end", what);
  const auto characters = std::ranges::count_if(source.substr(0, at), [](char byte) { return (byte & 0xC0) != 0x80; });
  const std::string_view line = source.substr(at, source.find('\n', at) - at);
  return base::bad_usage("{}{}{} (`{}`)", what, kAtCharacter, characters + 1, base::abbreviate(line, kExcerptBytes));
}

base::Error without_excerpt(base::Error error) {
  const size_t place = error.message.find(kAtCharacter);
  if (const size_t excerpt = error.message.find(" (`", place); excerpt != std::string::npos)
    error.message.erase(excerpt);
  return error;
}

std::optional<size_t> character_of(const base::Error& error) {
  return base::parse_number<size_t>(character_digits(error.message));
}

void set_character(base::Error& error, size_t character) {
  const std::string_view digits = character_digits(error.message);
  if (!digits.empty())
    error.message.replace(digits.data() - error.message.data(), digits.size(), std::to_string(character));
}

}  // namespace rules
