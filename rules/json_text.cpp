#include "rules/json_text.h"

#include <algorithm>
#include <vector>

#include "base/text/json.h"
#include "base/text/text.h"
#include "rules/decimal.h"

namespace rules {
namespace {

using base::Json;

/// An array's items, or an object's names and values in turn. None if `document` does not start with `opening`.
std::vector<std::string_view> parts_of(std::string_view document, char opening) {
  document = base::trim(document);
  std::vector<std::string_view> parts;
  if (!document.starts_with(opening)) return parts;
  size_t start = 1;
  int64_t depth = 0;
  bool in_string = false;
  for (size_t at = 1; at < document.size() && depth >= 0; ++at) {
    const char letter = document[at];
    if (letter == '"') in_string = !in_string;
    if (letter == '\\') ++at;
    if (in_string) continue;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (depth < 0 || (depth == 0 && (letter == ',' || letter == ':'))) {
      const std::string_view part = base::trim(document.substr(start, at - start));
      if (!part.empty()) parts.push_back(part);
      start = at + 1;
    }
  }
  return parts;
}

bool equal(const Json& left, const Json& right) {
  if (left.type() != right.type() || left.items().size() != right.items().size()) return false;
  if (left.type() == Json::Type::kArray) return std::ranges::equal(left.items(), right.items(), equal);
  if (left.type() == Json::Type::kObject) {
    return std::ranges::all_of(left.keys(),
                               [&](const std::string& key) { return right.has(key) && equal(left[key], right[key]); });
  }
  if (left.type() == Json::Type::kNumber) {
    const auto first = Decimal::parse(left.text());
    const auto second = Decimal::parse(right.text());
    if (first && second) return std::is_eq(first->compare(*second));
  }
  return left.text() == right.text();
}

}  // namespace

std::optional<std::string_view> json_member(std::string_view document, std::string_view name) {
  const std::vector<std::string_view> parts = parts_of(document, '{');
  for (size_t end = parts.size(); end >= 2; end -= 2) {
    if (json_as_text(parts[end - 2]) == name) return parts[end - 1];
  }
  return std::nullopt;
}

std::optional<std::string_view> json_item(std::string_view document, int64_t index) {
  const std::vector<std::string_view> parts = parts_of(document, '[');
  if (index < 0) index += std::ssize(parts);
  return index >= 0 && index < std::ssize(parts) ? std::optional(parts[index]) : std::nullopt;
}

std::optional<std::string> json_as_text(std::string_view value) {
  if (value == "null") return std::nullopt;
  if (!value.starts_with('"')) return std::string(value);
  if (value.contains('\\')) {
    if (const auto parsed = Json::parse(value)) return parsed->text();
  }
  return std::string(value.substr(1, value.size() - 2));
}

std::optional<bool> json_equal(std::string_view left, std::string_view right) {
  if (left == right) return true;
  const auto first = Json::parse(left);
  const auto second = Json::parse(right);
  return first && second ? std::optional(equal(*first, *second)) : std::nullopt;
}

}  // namespace rules
