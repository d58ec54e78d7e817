#pragma once

#include <stop_token>

#include "connectors/postgres/catalog/digest.h"
#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/catalog/sizes.h"
#include "connectors/postgres/slot/open_transactions.h"
#include "connectors/postgres/slot/slot.h"
#include "connectors/postgres/tables/missed_rows.h"
#include "connectors/postgres/tables/row_sample.h"

namespace connectors::postgres {

class TableReader;

/// All that a running source asks of its database, apart from the WAL. It is one connection, and in the simulator a
/// model. A call that has the name of a function in catalog/, slot/ or this folder is described there. For one
/// thread, but for open_reader().
class SourceDatabase {
 public:
  virtual ~SourceDatabase() = default;

  virtual base::Result<CatalogDigest> catalog_digest() = 0;
  virtual base::Result<std::string> catalog_activity() = 0;
  virtual base::Result<CatalogScan> scan_catalog(NameHistory names) = 0;
  virtual base::Result<schemas::TableSchema> describe_relation(const Relation& relation,
                                                               const schemas::TableSchema* known) = 0;
  virtual base::Result<StorageChange> examine_storage(const Table& table, Xid xmin_horizon) = 0;
  virtual base::Result<NewRows> count_new_rows(std::span<const PartitionFingerprint> partitions, Xid transaction) = 0;
  virtual base::Result<bool> is_altered_within_slot(const std::string& oid) = 0;
  virtual base::Result<std::set<int32_t>> columns_unaltered_within_slot(Oid table) = 0;
  virtual base::Result<RowSample> sample_rows(const TableFacts& table, Xid xmin_horizon) = 0;
  virtual base::Result<bool> is_blank(Oid table) = 0;
  virtual base::Result<ChangeCounts> count_changes(Oid table) = 0;
  virtual base::Result<std::map<Oid, TableSize>> read_sizes(const std::vector<Oid>& tables) = 0;

  virtual base::Result<PublicationState> read_publication() = 0;
  virtual base::Result<bool> sync_publication(std::span<const TableFacts* const> tables) = 0;
  virtual base::Result<> publish_outbox(const TableFacts& table) = 0;
  virtual base::Result<bool> is_published_by(Oid table, Xid transaction) = 0;
  virtual base::Result<> record_names(const PublicationState& publication, const base::Json& names) = 0;
  virtual base::Result<SlotState> read_slot() = 0;

  /// An LSN past every transaction that has committed.
  virtual base::Result<schemas::Lsn> wal_insert_lsn() = 0;
  /// Commits a logical message, and gives its LSN. Every transaction that a snapshot has seen so far has its commit
  /// record before that one's, and committing flushes them all.
  virtual base::Result<schemas::Lsn> write_barrier() = 0;

  /// The transactions that hold a lock for writing on the table or its partitions, as an array of virtual transaction
  /// ids. Empty if there are none. With `among`, an earlier answer, it leaves out those that began since.
  virtual base::Result<std::string> find_writers(Oid table, const std::optional<std::string>& among) = 0;
  virtual base::Result<std::vector<OpenTransaction>> find_open_transactions(
      const std::optional<TableHolders>& holders) = 0;
  /// The backends that other sessions wait for.
  virtual base::Result<std::vector<int64_t>> blocking_pids() = 0;
  /// Whether a transaction holds the lock that DDL takes.
  virtual base::Result<bool> is_being_altered(Oid table) = 0;
  /// Whether the last call that failed gave up waiting for a lock.
  [[nodiscard]] virtual bool failed_on_lock() const = 0;

  /// The text of a value that the stream has sent in the binary form of the type with that OID.
  virtual base::Result<std::string> print_binary(Oid type, std::string_view bytes) = 0;
  /// Fails during a smart shutdown, which waits for our connections to end.
  virtual base::Result<> check_not_shutting_down() = 0;

  /// Another connection to the same server.
  [[nodiscard]] virtual base::Result<std::unique_ptr<TableReader>> open_reader(const std::stop_token& stop) const = 0;
};

}  // namespace connectors::postgres
