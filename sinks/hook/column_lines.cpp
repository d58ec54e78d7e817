#include "sinks/hook/column_lines.h"

#include "base/text/text.h"

namespace sinks::hook {
namespace {

std::string cell_text(const schemas::Column& column, const schemas::Cell& cell, size_t most_bytes) {
  if (cell.is_null()) return "null";
  if (column.kind == schemas::ValueKind::kBool && column.array_delimiter == 0)
    return cell.text == "t" ? "true" : "false";
  return base::abbreviate(cell.text, most_bytes);
}

}  // namespace

std::vector<std::string> column_lines(const schemas::TableSchema& table, const rules::Change& change,
                                      ColumnLineLimits limits) {
  std::vector<std::string> lines;
  if (change.op == schemas::Op::kTruncate) return lines;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const schemas::Column& column = table.columns[index];
    const schemas::Cell cell = change.cell(index);
    const schemas::Cell old_cell = change.old_cell(index);
    if (!cell.known()) continue;
    if (lines.size() == limits.columns) {
      lines.emplace_back("...");
      break;
    }
    std::string& line = lines.emplace_back(column.name + ": ");
    if (change.op == schemas::Op::kUpdate && old_cell.known() && old_cell != cell)
      line += cell_text(column, old_cell, limits.value_bytes) + " → ";
    line += cell_text(column, cell, limits.value_bytes);
  }
  return lines;
}

}  // namespace sinks::hook
