#pragma once

#include "connectors/postgres/table_set.h"

namespace connectors::postgres {

/// Turns the stream's messages into events in the log.
class ChangeWriter {
 public:
  /// The stream starts at `start`. `tables` and `writer` must outlive this.
  ChangeWriter(TableSet& tables, LogWriter& writer, schemas::Lsn start)
      : tables_(tables), writer_(writer), reached_(start) {}

  base::Result<> take(std::string_view message);
  /// The server has sent every transaction that committed before `lsn`.
  void take_keepalive(schemas::Lsn lsn);

  [[nodiscard]] bool in_transaction() const { return transaction_.has_value(); }
  /// Every transaction that committed before this has been written.
  [[nodiscard]] schemas::Lsn reached() const { return reached_; }

 private:
  struct Binding {
    Relation relation;
    bool bound = false;
    Table* table = nullptr;
    const schemas::TableSchema* schema = nullptr;  ///< The table's when it was bound.
  };

  base::Result<Table*> table_of(Oid relation);
  base::Result<> write_row(RowChange& change);
  base::Result<> write_truncate(const Truncate& truncate);
  base::Result<> write_key_change(Table& table, schemas::Event event);
  base::Result<> write(Table& table, const schemas::Event& event, std::string_view key,
                       std::span<const base::kafka::Header> links = {});
  [[nodiscard]] schemas::Event start_event(const Table& table, schemas::Op op) const;
  void tell_copy(Table& table, schemas::Row new_row);

  TableSet& tables_;
  LogWriter& writer_;
  PgOutputParser parser_;
  std::unordered_map<Oid, Binding> bindings_;
  /// The last relation described since the last change. Before a partition's first row, that is the partition.
  Oid described_ = 0;
  std::optional<Begin> transaction_;
  uint64_t ordinal_ = 0;
  schemas::Lsn reached_;

  std::vector<schemas::Cell> before_;
  std::string old_key_;
  std::string new_key_;
  std::string old_row_;
};

/// Writes a truncate to each partition of the table's topic.
base::Result<> write_to_all_partitions(LogWriter& writer, Table& table, schemas::Event event);

}  // namespace connectors::postgres
