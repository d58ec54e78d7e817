#pragma once

#include "connectors/postgres/copy/copier.h"
#include "connectors/postgres/copy/old_row_finder.h"
#include "connectors/postgres/relation_router.h"
#include "connectors/postgres/wal/stream_position.h"
#include "connectors/routing/routed_writer.h"
#include "schemas/event.h"

namespace connectors::postgres {

/// Turns the stream's messages into events in the log.
class ChangeWriter {
 public:
  /// All arguments must outlive it.
  ChangeWriter(StreamPosition& stream_position, RelationRouter& router, TableSet& tables, Copier& copier,
               RowStoreAccess& store_access, OldRowFinder& old_rows, LogWriter& writer, RoutedWriter& routed)
      : stream_position_(stream_position),
        router_(router),
        tables_(tables),
        copier_(copier),
        store_access_(store_access),
        old_rows_(old_rows),
        writer_(writer),
        routed_(routed) {}

  /// `lsn` is where the message stands in the WAL. Only some formats show it.
  base::Result<> take(std::string_view message, schemas::Lsn lsn);

  /// The name of the last relation that the stream has described.
  [[nodiscard]] const schemas::TableName& last_described() const { return last_described_; }

 private:
  struct Binding {
    Relation relation;
    bool routed = false;
    /// TableSet::revision() when it was routed. A later revision may want rows that this one did not.
    int64_t routed_at = 0;
    std::optional<Route> route;
    /// Its partitions that send only the key of an old row, whatever the description of the whole table says.
    std::set<Oid> plain_partitions;
  };

  /// A delete from a partitioned table, which waits for that table's next change, since it may be half of a move.
  struct HeldDelete {
    Oid relation = 0;
    schemas::Position position;
    schemas::Lsn lsn;
    bool full_identity = false;
    RowBlock before;  ///< One row, before masks.
  };

  /// Null if the relation's rows are not wanted.
  base::Result<Binding*> binding_of(Oid relation);
  base::Result<> take_row(RowChange& change);
  base::Result<> take_message(const LogicalMessage& message);
  /// For a row that an outbox had before it was published.
  base::Result<> take_first_row(std::string_view content, schemas::Position position);
  base::Result<> end_transaction();
  base::Result<> write_outbox(Route& route, schemas::Op op, schemas::Position position,
                              std::span<schemas::Cell> sent_row);
  /// Leaves in `before_` what the stream says of the old row. False if the change has to be left out.
  base::Result<bool> take_old_row(Binding& binding, const RowChange& change);
  base::Result<> write_held_delete();
  /// Whether the held delete and an insert of `sent_row` are one update.
  base::Result<bool> completes_move(Route& route, std::span<schemas::Cell> sent_row);
  /// The old row is `before_`. The rows are not masked yet, and are empty where the change has no such row.
  base::Result<> write_row(Route& route, schemas::Op op, schemas::Position position, std::span<schemas::Cell> sent_row);
  base::Result<> write_change(const Route& route, schemas::Event event, std::span<schemas::Cell> before,
                              std::span<schemas::Cell> after);
  /// Completes the old row from the row store, or else from the database.
  base::Result<> complete_old_row(const Route& route, schemas::Event& event, std::span<schemas::Cell> before);
  /// Makes sure that readers of a new table get an insert for the row before any other event.
  base::Result<> insert_first(Table& table, schemas::Event& event);
  base::Result<> write_key_change(Table& table, schemas::Event event);
  base::Result<> write_truncate(const Truncate& truncate);
  base::Result<> write(Table& table, const schemas::Event& event, std::string_view key,
                       std::span<const schemas::Header> links = {});
  /// That of the message which was counted last.
  [[nodiscard]] schemas::Position position() const;
  [[nodiscard]] schemas::Event start_event(schemas::Op op, schemas::Position position) const;
  [[nodiscard]] schemas::Event start_event(const Table& table, schemas::Op op, schemas::Position position) const;

  StreamPosition& stream_position_;
  RelationRouter& router_;
  TableSet& tables_;
  Copier& copier_;
  RowStoreAccess& store_access_;
  OldRowFinder& old_rows_;
  LogWriter& writer_;
  RoutedWriter& routed_;
  PgOutputParser parser_;
  std::unordered_map<Oid, Binding> bindings_;
  /// The last relation described since the last change. Before a partition's first row, that is the partition.
  Oid described_ = 0;
  schemas::TableName last_described_;

  std::optional<HeldDelete> held_;
  schemas::WalDetail wal_;
  schemas::Lsn begin_lsn_;
  /// The transaction's logical messages so far. They are counted apart from its rows, whose positions so do not depend
  /// on them.
  uint64_t messages_ = 0;
  std::optional<Route> first_rows_;  ///< Of the outbox that the transaction has published.
  std::vector<schemas::Cell> before_;
  std::string old_key_;
  std::string new_key_;
  std::string old_row_;
};

}  // namespace connectors::postgres
