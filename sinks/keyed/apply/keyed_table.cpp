#include "sinks/keyed/apply/keyed_table.h"

#include "base/text/command_text.h"
#include "schemas/evolution.h"
#include "sinks/database/options.h"

namespace sinks::keyed {
namespace {

base::Error rejection_error(const TableState& state, const std::string& sink) {
  base::Error error = state.rejected.begin()->second;
  if (state.rejected.size() > 1)
    error.message += fmt::format(" ({}{} more rows are missing too)", state.has_more_rejected ? "over " : "",
                                 state.rejected.size() - 1);
  error.fix = fmt::format("{}correct the row at the source; or after a change to the target, run `{}`",
                          error.fix.empty() ? "" : error.fix + "; or ",
                          base::waltide_command("backfill {} --table {}", sink, state.name));
  return error;
}

}  // namespace

std::string why_outdated(const TableState& state, const KeptCopy& kept, const KeyedTable::Plan& plan) {
  const schemas::TableSchema& from = kept.copy.shape;
  const schemas::TableSchema& to = plan.copy.shape;
  if (kept.copy.layout.place != plan.copy.layout.place) return "it has another name in the target";
  if (from.oid != 0 && to.oid != 0 && from.oid != to.oid) return "another table has taken its name";
  if (!schemas::keeps_rows(from, to)) return "its key or the type of a column changed";
  if (kept.filter != plan.filter_text()) return "`where` has changed";
  if (plan.filter && !database::filters_alike(*plan.filter, from, to)) return "a column that `where` reads has changed";
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(from, to);
  for (size_t column = 0; column < origins.size(); ++column) {
    if (origins[column] && database::renames_labels(from, *origins[column], to, column))
      return "a label of an enum was renamed";
  }
  if (!state.rejected.empty() && (from.columns != to.columns || kept.copy.layout != plan.copy.layout))
    return "it has changed, so the rows that the target could not hold may fit now";
  return "";
}

base::TableStatus status_of(const KeyedTable& table, const std::string& sink) {
  const TableState& state = table.state;
  base::TableStatus status{.name = state.name, .error = state.error};
  if (!status.error && !state.rejected.empty()) status.error = rejection_error(state, sink);
  status.state = status.error         ? base::WorkerState::kFailed
                 : state.is_settled() ? base::WorkerState::kStreaming
                                      : base::WorkerState::kCopying;
  if (status.state == base::WorkerState::kCopying) status.rows_copied = table.rows_copied;
  return status;
}

}  // namespace sinks::keyed
