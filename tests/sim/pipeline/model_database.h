#pragma once

#include <array>
#include <set>

#include "connectors/postgres/wal/snapshot.h"
#include "tests/sim/pipeline/world.h"

namespace sim::pipeline {

using connectors::postgres::Xid;
using schemas::Lsn;

/// `accounts` has the key `id` and the default replica identity, and its `body` counts as a large value, which an
/// update that keeps it leaves out. `tags` has no key, replica identity FULL, and rows that repeat.
enum TableId : size_t { kAccounts, kTags };
inline constexpr std::array<const char*, 2> kTableNames = {"accounts", "tags"};

/// The text of `id`, `n` and `body`.
using ModelRow = std::array<std::string, 3>;
/// Each table's rows, by key, or for `tags` by a number that stands for the row's place on disk.
using Contents = std::array<std::map<int64_t, ModelRow>, 2>;

struct Change {
  TableId table = kAccounts;
  schemas::Op op = schemas::Op::kInsert;
  int64_t old_key = 0;
  int64_t new_key = 0;
  std::optional<ModelRow> before;
  std::optional<ModelRow> after;
};

struct Transaction {
  Xid xid = 0;
  std::vector<Change> changes;  ///< None for a copy's barrier.
  Lsn commit_lsn;
  Lsn end_lsn;
  int64_t commit_ms = 0;
};

/// PostgreSQL as far as a source can tell: transactions that overlap and lock their rows, commits that are in the WAL
/// before they are visible, snapshots, and one replication slot. It makes its own workload.
class ModelDatabase {
 public:
  /// The tables begin with some rows.
  explicit ModelDatabase(World& world);

  /// Begins a transaction with random changes, which commits or rolls back a while later.
  void begin_random_transaction();
  /// Begins one that changes `n` in every account. No other may be open.
  void begin_update_of_all_accounts();
  [[nodiscard]] bool has_open_transactions() const { return !open_.empty(); }
  /// Gives the message's LSN.
  Lsn commit_barrier();

  /// The committed transactions, in order.
  [[nodiscard]] const std::vector<Transaction>& wal() const { return wal_; }
  [[nodiscard]] Lsn wal_end() const { return wal_end_; }
  /// As the transactions that committed before `lsn` left them.
  [[nodiscard]] Contents contents_at(Lsn lsn) const;

  /// What a query that starts now sees, and its snapshot.
  [[nodiscard]] const Contents& visible() const { return visible_; }
  [[nodiscard]] connectors::postgres::Snapshot snapshot() const;
  [[nodiscard]] Xid oldest_running() const { return open_.empty() ? next_xid_ : open_.begin()->first; }
  /// The transactions that have written to the table and are not visible yet.
  [[nodiscard]] std::set<Xid> writers_of(TableId table) const;
  /// Whether a TRUNCATE holds its lock on the table.
  [[nodiscard]] bool is_locked(TableId table) const;

  /// How many copies hold each table's lock for reading.
  std::array<int, 2> readers{};
  std::optional<Lsn> slot_start;  ///< Where the slot was made.
  Lsn slot_confirmed;
  /// The process whose connections hold the source's advisory lock, and the number of that session.
  std::shared_ptr<Process> lock_holder;
  int64_t session = 0;

 private:
  /// Nothing if the rows that it picked are locked.
  std::optional<Change> random_change(const Contents& own_view);
  [[nodiscard]] bool is_row_locked(TableId table, int64_t key) const;
  ModelRow new_row(TableId table, int64_t key);
  void run(std::vector<Change> changes, bool commits);
  void append(Transaction transaction);

  World& world_;
  Contents initial_;
  Contents visible_;
  std::map<Xid, std::vector<Change>> open_;  ///< Until they are visible or have rolled back.
  std::vector<Transaction> wal_;
  Lsn wal_end_{0x1000};
  Xid next_xid_ = 1000;
  int64_t next_value_ = 1;
};

}  // namespace sim::pipeline
