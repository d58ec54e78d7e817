#include "rules/like.h"

namespace rules {
namespace {

size_t next_character(std::string_view text, size_t at) {
  for (++at; at < text.size() && (text[at] & 0xC0) == 0x80;) ++at;
  return at;
}

}  // namespace

bool is_valid_pattern(std::string_view pattern) {
  return (pattern.size() - (pattern.find_last_not_of('\\') + 1)) % 2 == 0;
}

bool matches_like(std::string_view text, std::string_view pattern) {
  // On a mismatch it is enough to backtrack to the latest %, which can match anything that an earlier one could.
  size_t after_wildcard = std::string_view::npos;
  size_t wildcard_end = 0;
  size_t step = 0;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = pattern.substr(step);
    const size_t width = rest.starts_with('\\') ? 2 : 1;
    if (rest.starts_with('%')) {
      after_wildcard = ++step;
      wildcard_end = at;
    } else if (rest.starts_with('_')) {
      ++step;
      at = next_character(text, at);
    } else if (rest.size() >= width && rest[width - 1] == text[at]) {
      step += width;
      ++at;
    } else if (after_wildcard != std::string_view::npos) {
      step = after_wildcard;
      at = wildcard_end = next_character(text, wildcard_end);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('%', step) == std::string_view::npos;
}

}  // namespace rules
