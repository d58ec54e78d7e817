#pragma once

#include "schemas/event.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "sinks/database/sql/batch.h"

/// The audit table that `history` appends to. No I/O.
namespace sinks::database {

/// A record of a table's topic, decoded. The insert that ends a key change has the old key and the old row too.
struct LoggedChange {
  const schemas::TableSchema* version = nullptr;
  schemas::Stamp stamp;
  std::string_view key;
  std::string_view old_key;
  std::optional<schemas::Row> before;
  std::optional<schemas::Row> after;
  std::string_view time;  ///< The commit time, in ISO 8601. This and the next are empty unless needed.
  std::string_view transaction;
};

/// Fills in the time and the transaction from the event's JSON.
void read_commit(std::string_view value, LoggedChange& change, base::Arena& arena);

/// ISO 8601, in UTC.
std::string time_text(int64_t unix_ms);

Table history_table(schemas::TableName name);

class ChangeHistory {
 public:
  /// `table` is the resolved history table, and must outlive it.
  ChangeHistory(const Table& table, std::string source) : table_(table), source_(std::move(source)) {}

  /// Adds the change's history entry, if any, to the batch. A whole re-copy gets a single entry, because its rows did
  /// not change at that time. With `hidden`, the entry omits the new row.
  base::Result<> append(const LoggedChange& change, bool hidden, Batch& batch);
  /// Adds the entry for a partition that is gone. The change's `key` says which rows that had.
  base::Result<> append_removal(const LoggedChange& change, Batch& batch) {
    return add(change, "remove_rows", false, batch);
  }

 private:
  base::Result<> add(const LoggedChange& change, std::string_view op, bool hidden, Batch& batch);
  schemas::Cell row_json(const LoggedChange& change, std::optional<schemas::Row> row, base::Arena& arena);

  const Table& table_;
  const std::string source_;
  std::map<const schemas::TableSchema*, schemas::EventEncoder> encoders_;
  std::string buffer_;
};

}  // namespace sinks::database
