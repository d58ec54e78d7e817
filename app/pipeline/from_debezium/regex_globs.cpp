#include "app/pipeline/from_debezium/regex_globs.h"

#include "base/text/text.h"

namespace app {
namespace {

using Globs = std::vector<std::string>;

constexpr size_t kMostGlobs = 10000;
constexpr int kDeepestGroup = 8;

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::optional<Globs> take_alternatives(std::string_view& text, int depth);

std::optional<Globs> take_atom(std::string_view& text, int depth) {
  if (take(text, ".*") || take(text, ".+")) return Globs{"*"};
  if (take(text, "^") || take(text, "$")) return Globs{""};
  if (take(text, "[.]")) return Globs{"."};
  if (take(text, "(?:") || take(text, "(")) {
    std::optional<Globs> inside = depth < kDeepestGroup ? take_alternatives(text, depth + 1) : std::nullopt;
    return take(text, ")") ? inside : std::nullopt;
  }
  const bool escaped = take(text, "\\");
  if (text.empty() || text.front() == '*') return std::nullopt;
  const char letter = text.front();
  text.remove_prefix(1);
  const bool is_special =
      escaped ? letter > 0 && std::isalnum(letter) != 0 : std::string_view("+?[]{}").contains(letter);
  return is_special ? std::nullopt : std::optional(Globs{std::string(1, letter)});
}

std::optional<Globs> take_alternatives(std::string_view& text, int depth) {
  Globs all;
  do {
    Globs starts = {""};
    while (!text.empty() && !text.starts_with('|') && !text.starts_with(')')) {
      const std::optional<Globs> ends = take_atom(text, depth);
      if (!ends || starts.size() * ends->size() > kMostGlobs) return std::nullopt;
      Globs longer;
      for (const std::string& start : starts) {
        for (const std::string& end : *ends) longer.push_back(start + end);
      }
      starts = std::move(longer);
    }
    all.insert(all.end(), starts.begin(), starts.end());
  } while (take(text, "|"));
  return all;
}

}  // namespace

std::optional<Globs> globs_of_regexes(std::string_view list) {
  Globs all;
  for (const std::string_view entry : base::split(list, ',')) {
    std::string_view regex = base::trim(entry);
    if (regex.empty()) continue;
    const std::optional<Globs> globs = take_alternatives(regex, 0);
    if (!globs || !regex.empty()) return std::nullopt;
    all.insert(all.end(), globs->begin(), globs->end());
  }
  return all;
}

}  // namespace app
