#include "connectors/postgres/catalog/shadow_tables.h"

#include <algorithm>
#include <cctype>
#include <ranges>

namespace connectors::postgres {
namespace {

bool has_word(std::string_view name, std::string_view word) {
  const auto is_letter = [&](size_t at) {
    return at < name.size() && std::isalpha(static_cast<unsigned char>(name[at])) != 0;
  };
  for (size_t at = name.find(word); at != std::string_view::npos; at = name.find(word, at + 1)) {
    if ((at == 0 || !is_letter(at - 1)) && !is_letter(at + word.size())) return true;
  }
  return false;
}

/// Zero if the two are not alike.
size_t likeness(const CatalogNames::Table& table, const CatalogNames::Table& original) {
  const bool is_namesake = table.name.schema == original.name.schema && has_word(table.name.table, original.name.table);
  if (!is_namesake && !original.is_parent) return 0;
  const auto columns = std::views::values(table.columns);
  const size_t shared = std::ranges::count_if(std::views::values(original.columns), [&](const std::string& column) {
    return std::ranges::find(columns, column) != columns.end();
  });
  if (is_namesake && 2 * shared > original.columns.size()) return 1 + original.name.table.size();
  return original.is_parent && shared == original.columns.size() && shared == table.columns.size() ? 1 : 0;
}

}  // namespace

std::vector<const CatalogNames::Table*> likely_originals(const CatalogNames::Table& table,
                                                         std::span<const CatalogNames::Table* const> candidates) {
  std::vector<const CatalogNames::Table*> likeliest;
  size_t most = 1;
  for (const CatalogNames::Table* candidate : candidates) {
    const size_t found = likeness(table, *candidate);
    if (found > most) likeliest.clear();
    if (found >= most) likeliest.push_back(candidate);
    most = std::max(most, found);
  }
  return likeliest;
}

}  // namespace connectors::postgres
