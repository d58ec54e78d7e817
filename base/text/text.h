#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace base {

/// The number that the whole of `text` spells, if it fits a T.
template <typename T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

inline void append_number(std::string& out, std::integral auto value) {
  char digits[24];
  out.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr - digits);
}

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

/// At most `max_bytes` of `text`, cut between UTF-8 characters, with "..." added if anything was cut.
std::string abbreviate(std::string_view text, size_t max_bytes);

/// Whether `text` matches `pattern`, in which * stands for any run of characters.
bool matches_glob(std::string_view pattern, std::string_view text);

/// The system's description of an errno value.
std::string errno_text(int code);

}  // namespace base
