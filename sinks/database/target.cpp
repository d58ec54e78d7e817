#include "sinks/database/target.h"

#include <algorithm>

#include "base/text/text.h"

namespace sinks::database {

std::vector<std::pair<std::string, std::string>> Alteration::renames_in_turn() const {
  const bool collides = std::ranges::any_of(renamed, [&](const auto& one) {
    return std::ranges::any_of(
        renamed, [&](const auto& other) { return base::to_lower(one.second) == base::to_lower(other.first); });
  });
  if (!collides) return renamed;
  std::vector<std::pair<std::string, std::string>> steps(2 * renamed.size());
  for (size_t at = 0; at < renamed.size(); ++at) {
    const std::string spare = fmt::format("waltide_renamed_{}", at);
    steps[at] = {renamed[at].first, spare};
    steps[renamed.size() + at] = {spare, renamed[at].second};
  }
  return steps;
}

base::Result<> Target::rename(const Table& before, const Table& table) {
  WT_TRY(execute(fmt::format("alter table {} rename to {}", dialect().quote_table(before.name),
                             dialect().quote_table(table.name))));
  return {};
}

base::Result<std::vector<FoundTable>> Target::find_all(std::span<const schemas::TableName> names) {
  std::vector<FoundTable> all;
  for (const schemas::TableName& name : names) {
    WT_ASSIGN(all.emplace_back(), find(name));
  }
  return all;
}

base::Result<std::vector<bool>> Target::validate_all(std::span<const TablePair> tables, const Writer& writer) {
  std::vector<bool> passed;
  for (const auto& [table, source] : tables) {
    const base::Result<> valid = validate_table(*table, *source, writer);
    if (!valid && valid.error().kind == base::ErrorKind::kTransient) return base::Failure(valid.error());
    passed.push_back(valid.has_value());
  }
  return passed;
}

base::Result<int64_t> Target::run_one(const Statement& statement) {
  WT_ASSIGN(const std::vector<int64_t> counts, run({&statement, 1}));
  return counts.at(0);
}

base::Result<> Target::execute(std::string sql) {
  WT_TRY(query({std::move(sql)}));
  return {};
}

base::Result<bool> Target::has_rows(const Statement& statement) {
  WT_ASSIGN(const TextRows rows, query(statement));
  return !rows.empty();
}

Target::Visitor collect_into(TextRows& text_rows) {
  return [&text_rows](schemas::Row row) -> base::Result<> {
    std::vector<Parameter>& cells = text_rows.emplace_back();
    for (const schemas::Cell& cell : row) cells.push_back(cell.is_null() ? Parameter() : std::string(cell.text));
    return {};
  };
}

}  // namespace sinks::database
