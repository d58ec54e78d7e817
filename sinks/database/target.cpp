#include "sinks/database/target.h"

namespace sinks::database {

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
