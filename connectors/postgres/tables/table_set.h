#pragma once

#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/tables/inventory_writer.h"
#include "connectors/postgres/tables/missed_rows.h"
#include "connectors/postgres/tables/source_database.h"
#include "connectors/postgres/wal/snapshot.h"

namespace connectors::postgres {

/// Keeps the source's tables, their topics and schemas, and the publication in step with the catalog.
class TableSet {
 public:
  struct Setting {
    stream::Client client;
    std::string database;
    RowStore* store = nullptr;      ///< Null if there is none.
    int64_t complete_until_ms = 0;  ///< The log is known to have every change up to this time.
  };

  /// The references must outlive it.
  TableSet(const Options& options, SourceDatabase& database, LogWriter& writer, Setting setting)
      : options_(options),
        database_(database),
        writer_(writer),
        setting_(std::move(setting)),
        inventory_(setting_.client, options.spec, stream::find_inventory(writer.control(), options.spec.name)) {}

  /// Loads the tables in the recovered marks, and scans the catalog. With a `loss`, which says how changes were lost,
  /// each table is copied again. It fails if a rule that hides data has never matched anything.
  base::Result<> restore(const std::string& loss);

  /// Scans the catalog, unless its digest is unchanged, and starts the repairs that its changes call for.
  base::Result<> rescan_catalog();
  /// Call about once a second. The digest of a large catalog is dear, so there it is taken only when something hints at
  /// a change, and otherwise at longer intervals.
  base::Result<> watch_catalog();
  /// Makes the next rescan_catalog() scan even if the digest is unchanged.
  void force_rescan() { digest_.clear(); }
  /// Whether the catalog scans so far have taken in whatever this committed transaction did to the catalog.
  [[nodiscard]] bool has_scanned_past(Xid xid) const { return scan_snapshot_ && scan_snapshot_->sees(xid); }

  /// How many catalog scans have finished without being blocked by a lock.
  [[nodiscard]] int64_t scans() const { return scans_; }

  /// Starts the copies and backfills that the control topic asks for.
  base::Result<> take_requests();

  /// The table of that name, with its topic.
  base::Result<Table*> open(const schemas::TableName& name);
  /// Makes sure that Table::sides has that audience.
  base::Result<> open_side(Table& table, const std::string& audience);
  /// The table that has been captured without a break as this relation, though perhaps under another name. Null if
  /// there is none, or if the relation's name has been another table's.
  [[nodiscard]] Table* find_by_oid(const Relation& relation);
  /// The table that the last catalog scan found to be this relation, if it can be captured. Otherwise null.
  [[nodiscard]] Table* capturable_as(Oid relation) const { return oids_.capturable_as(relation); }
  /// Moves the table to a shape, and to that shape's name, at this position of the stream.
  base::Result<> reshape(Table& table, schemas::TableSchema schema, schemas::Position position);
  /// The log may have a part of the transaction that commits at `lsn`, and each partition skips what it has. So the
  /// replay must key the records as they were keyed, whatever the settings now say. True if that changes `shape`.
  base::Result<bool> keep_replayed_key(const Table& table, schemas::TableSchema& shape, schemas::Lsn lsn);

  enum class Carried { kValue, kValueOfOtherType, kUnknownColumn };
  /// Gives a column of `shape` the missing value that it has in the table's last version with that column. A reader
  /// takes it from the first such version that it meets, so they must all agree.
  Carried carry_missing_value(const Table& table, schemas::TableSchema& shape, size_t column) const;
  /// Tells readers that the rows of the table's removed partitions are gone, at this position.
  base::Result<> remove_partitions(Table& table, schemas::Position position);
  /// Starts the repair, invalidates stale stored values, and reports to hooks any gap in their events, which may go
  /// back to `since_ms`. With `missed_ops`, events of those kinds are reported as missed, whatever the drift says.
  base::Result<> start_repair(Table& table, const Drift& drift, int64_t since_ms = INT64_MAX,
                              const std::string& missed_ops = {});

  /// Stops presuming that the columns have kept their stored values. Those that were stored before `floor` are stale,
  /// or without it, before the present end of the WAL. If they `were_wrong`, hooks that may have had them get a gap.
  base::Result<> distrust(Table& table, const std::set<int32_t>& columns, std::optional<schemas::Position> floor,
                          bool were_wrong);
  /// Records a TRUNCATE in the stream.
  void on_truncate(Table& table, Xid transaction);
  /// Classifies the rewrites that the stream has passed. Call it between transactions.
  base::Result<> resolve_rewrites(schemas::Lsn reached);
  /// Tells hooks of a gap for each new table that turns out to have UnpublishedChanges. Call it between transactions.
  base::Result<> find_unpublished_changes(schemas::Lsn reached, base::Instant now);

  /// As of the last catalog scan.
  [[nodiscard]] const NameHistory& names() const { return names_; }
  /// Rises when a catalog scan has found the catalog changed.
  [[nodiscard]] int64_t revision() const { return revision_; }
  /// Every transaction before this had ended at the last catalog scan. It goes into each mark.
  [[nodiscard]] Xid xmin_horizon() const { return xmin_horizon_; }

  /// Hands what has changed to the log writer, for the next mark.
  void stage_changes();
  /// Whether the log has a mark with the table's last repair. A copy that wrote before that, and was then killed, would
  /// leave rows that the next epoch cannot account for.
  [[nodiscard]] bool is_repair_marked(const Table& table) const;

  [[nodiscard]] bool any_changed() const { return !changed_.empty(); }
  void mark_changed(Table& table);
  /// Each table that can be copied and needs to be, under the name that it had when that became so. It may have others
  /// too, which whoever finds them is to erase.
  [[nodiscard]] std::multimap<schemas::TableName, Table*>& to_copy() { return to_copy_; }
  [[nodiscard]] std::map<schemas::TableName, Table>& all() { return tables_; }
  [[nodiscard]] RowStore::Floors floors() const;

 private:
  base::Result<CatalogScan> read_catalog();
  /// Makes the publication have the tables that can be captured. True if it has changed.
  base::Result<bool> publish(const CatalogScan& found);
  base::Result<CatalogScan> read_tables(const PublicationState& publication);
  base::Result<> apply_scan(CatalogScan found);
  /// The table that these facts are about. `names` are those of all tables in their catalog scan.
  Table& holder_of(const TableFacts& facts, const std::set<schemas::TableName>& names);
  void adopt(Table& table, TableFacts facts, const std::string& known_problem);
  [[nodiscard]] bool goes_on_despite_problem(const TableFacts& facts) const;
  [[nodiscard]] std::map<std::string, std::string> renames_in(const Table& table) const;
  void carry_renames(Table& table);
  /// `sample` is of the table as a rewrite has left it, if there was one.
  void carry_missing_values(Table& table, const RowSample& sample) const;
  void list_to_copy(Table& table);
  /// Logs the first schemas of all new tables at once, which follow() would do one by one.
  base::Result<> publish_new_tables();
  base::Result<> follow_outbox(Table& table);
  base::Result<> follow_new_table(Table& table);
  base::Result<> follow_changes(Table& table, const RowSample& sample);
  base::Result<> follow_storage(Table& table);
  void add_gap(const Table& table, const MissedEvents& events, int64_t since_ms);
  base::Result<> follow(Table& table);
  /// Moving to the catalog's shape takes a lock on the table. Without the right to that, the stream's word is enough.
  void finish_reshape_without_access(Table& table);
  base::Result<> follow_store(Table& table);
  base::Result<> let_go(Table& table);
  base::Result<> restore_table(Table& table, const stream::TableMark& mark, const std::string& loss);
  base::Result<> restore_side(const stream::TableMark& mark);
  /// Fills this node's row store with the table's rows, or ends a fill that only another node's needed.
  base::Result<> resume_store(Table& table);
  base::Result<> fill_store(Table& table);
  base::Result<> apply(Table& table, Drift drift);
  base::Result<> invalidate_stored(Table& table, const Drift& drift);
  base::Result<> take_backfill(stream::BackfillRequest request);
  static void order_after_former_topics(const Table& table, TableLog& log);
  base::Result<> move(Table& table, const schemas::TableName& name, schemas::Position position);
  base::Result<> respell_keys(Table& table, const schemas::TableSchema& from, const schemas::TableSchema& to);
  /// Renames the labels that `shape` has renamed in all other tables too, since they share the type.
  base::Result<> spread_labels(const schemas::TableSchema& shape, schemas::Position position);
  base::Result<> write_schema_changes(const Table& table, std::vector<base::Json> changes, schemas::Position position);
  base::Result<> write_gaps();
  /// A position past every transaction that the last catalog scan saw.
  base::Result<schemas::Position> position_after_scan();
  void set_shape(Table& table, const schemas::TableSchema& logged);
  base::Result<> open_logs(const std::vector<schemas::TableName>& names);

  const Options& options_;
  SourceDatabase& database_;
  LogWriter& writer_;
  Setting setting_;
  InventoryWriter inventory_;
  std::vector<std::string> secrets_;
  std::map<schemas::TableName, Table> tables_;
  OidIndex oids_;
  std::vector<Table*> changed_;  ///< Those whose `changed` is set.
  std::multimap<schemas::TableName, Table*> to_copy_;
  std::string digest_;
  size_t catalog_tables_ = 0;  ///< As in CatalogDigest.
  base::Instant digested_at_;
  std::string activity_;  ///< The catalog_activity() just before the last digest that watch_catalog() took.
  std::optional<schemas::Position> scan_end_;  ///< What position_after_scan() gave first since the last scan.
  std::optional<Snapshot> scan_snapshot_;
  int64_t scans_ = 0;
  int64_t revision_ = 0;
  Xid xmin_horizon_ = 0;
  NameHistory names_;
  bool managed_ = false;  ///< The publication is ours to change.
  std::set<schemas::TableName> withheld_;
  std::map<std::string, stream::Gap> missed_;  ///< By their ops.
  bool any_rewrites_ = true;
  bool any_unpublished_ = false;
  int64_t requests_seen_ = -1;
  schemas::Position last_schema_change_;
  bool first_start_ = false;
  bool history_lost_ = false;
};

}  // namespace connectors::postgres
