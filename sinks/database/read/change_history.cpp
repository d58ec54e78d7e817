#include "sinks/database/read/change_history.h"

#include <fmt/chrono.h>

#include "base/text/json.h"
#include "rules/change.h"

namespace sinks::database {

using schemas::Cell;
using schemas::Op;
using schemas::ValueKind;

std::string time_text(int64_t unix_ms) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(unix_ms / 1000)),
                     unix_ms % 1000);
}

void read_commit(std::string_view value, LoggedChange& change, base::Arena& arena) {
  // No value in a row is an object, and quotes inside strings are escaped.
  const size_t start = value.rfind(R"("source":{)");
  const base::Json rest = start == value.npos
                              ? base::Json()
                              : base::Json::parse(fmt::format("{{{}", value.substr(start))).value_or(base::Json());
  change.time = arena.copy(time_text(rest["source"]["ts_ms"].integer()));
  change.transaction = arena.copy(rest["source"]["txId"].text());
}

Table history_table(schemas::TableName name) {
  return Table::of({.name = std::move(name),
                    .columns = {{"position", "text"},
                                {"source", "text"},
                                {"schema_name", "text"},
                                {"table_name", "text"},
                                {"op", "text"},
                                {"row_key", "jsonb", ValueKind::kJson},
                                {"old_row", "jsonb", ValueKind::kJson},
                                {"new_row", "jsonb", ValueKind::kJson},
                                {"txid", "bigint", ValueKind::kInteger},
                                {"committed_at", "timestamp with time zone", ValueKind::kTimestampTz}}});
}

Cell ChangeHistory::row_json(const LoggedChange& change, std::optional<schemas::Row> row, base::Arena& arena) {
  if (!row) return Cell::null();
  buffer_.clear();
  encoders_.try_emplace(change.version, *change.version, source_, "").first->second.append_row(buffer_, *row);
  return Cell::of(arena.copy(buffer_));
}

base::Result<> ChangeHistory::append(const LoggedChange& change, bool hidden, Batch& batch) {
  const schemas::Stamp& stamp = change.stamp;
  if ((stamp.resync && stamp.op != Op::kTruncate) || (stamp.key_change && stamp.op == Op::kDelete)) return {};
  return add(change, stamp.resync ? "resync" : rules::op_name(stamp.key_change ? Op::kUpdate : stamp.op), hidden,
             batch);
}

base::Result<> ChangeHistory::add(const LoggedChange& change, std::string_view op, bool hidden, Batch& batch) {
  base::Arena& arena = batch.arena();
  const auto unless_empty = [](std::string_view text) { return text.empty() ? Cell::null() : Cell::of(text); };
  Cell cells[] = {Cell::of(arena.copy(change.stamp.position.text())),
                  Cell::of(source_),
                  Cell::of(change.version->name.schema),
                  Cell::of(change.version->name.table),
                  Cell::of(op),
                  unless_empty(change.key),
                  row_json(change, change.before, arena),
                  row_json(change, hidden ? std::nullopt : change.after, arena),
                  unless_empty(change.transaction),
                  Cell::of(change.time)};
  for (size_t column = 0; column < std::size(cells); ++column) {
    const base::Result<Cell> converted_cell =
        convert_cell(table_.converters[column], table_.columns[column], cells[column], arena);
    if (!converted_cell) {
      return base::within(converted_cell.error(), "the history of table {}, key {}, column {}",
                          change.version->name.text(), change.key, table_.columns[column].name);
    }
    cells[column] = *converted_cell;
  }
  batch.add({.table = &table_, .key = cells[0].text, .row = arena.copy<Cell>(cells)});
  return {};
}

}  // namespace sinks::database
