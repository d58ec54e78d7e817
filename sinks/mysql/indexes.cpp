#include "sinks/mysql/indexes.h"

#include <algorithm>

#include "base/text/text.h"

namespace sinks::mysql {

std::optional<std::string> with_prefixes(const Index& index, const std::string& column, const Dialect& dialect) {
  // InnoDB indexes up to 3072 bytes, and a character takes four.
  constexpr int64_t kIndexCharacters = 768;
  constexpr int64_t kFixedCharacters = 8;
  const auto grown = std::ranges::find_if(
      index.parts, [&](const Index::Part& part) { return dialect.fold(part.column) == dialect.fold(column); });
  if (grown == index.parts.end() || grown->prefix) return std::nullopt;
  int64_t room = kIndexCharacters;
  for (const Index::Part& part : index.parts) {
    if (part.column.empty()) return std::nullopt;
    if (&part != &*grown) room -= part.prefix.value_or(part.characters > 0 ? part.characters : kFixedCharacters);
  }
  // The other columns may grow later.
  room = std::clamp<int64_t>(room, 1, kIndexCharacters / std::ssize(index.parts));
  std::vector<std::string> parts;
  for (const Index::Part& part : index.parts) {
    const std::optional<int64_t> prefix = &part == &*grown ? room : part.prefix;
    parts.push_back(fmt::format("{}{}{}", dialect.quote(part.column), prefix ? fmt::format("({})", *prefix) : "",
                                part.descending ? " desc" : ""));
  }
  const std::string name = dialect.quote(index.name);
  const std::string kind =
      index.name == "PRIMARY" ? "primary key" : fmt::format("{}index {}", index.unique ? "unique " : "", name);
  return fmt::format("drop index {}, add {} ({})", name, kind, base::join(parts, ", "));
}

}  // namespace sinks::mysql
