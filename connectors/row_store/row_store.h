#pragma once

#include <map>
#include <mutex>
#include <set>

#include "base/files/descriptor.h"
#include "base/storage/bulk_store.h"
#include "base/tasks/async.h"
#include "base/text/json.h"
#include "connectors/row_store/pending_rows.h"
#include "connectors/row_store/row_versions.h"
#include "schemas/event.h"

namespace connectors {

/// The last known state of each row of a source, for the old rows that its database does not log.
///
/// It commits separately from the commit marks, and always before them. Each mark carries a receipt that identifies the
/// store and its last commit. A store that has not got that far, because it is another node's or an old backup, is
/// behind, and has to catch up from the log. One that is damaged or of another log is emptied first. One that merely
/// cannot be opened now, as on a full disk, is left as it is. For one thread.
class RowStore {
 public:
  /// Stands for a table in keys.
  using TableId = uint64_t;
  /// Which of a table's versions are stale.
  struct Staleness {
    schemas::Position floor;  ///< Those below it.
    /// If set, also those of a key that are below the position which this gives. It is called on other threads.
    std::function<schemas::Position(std::string_view key)> floor_of_key;
  };
  using Floors = std::map<TableId, Staleness>;
  /// A durable mark. The store has all that it covers.
  struct Checkpoint {
    int64_t mark = -1;  ///< Its offset. Negative for none.
    schemas::Lsn lsn;
  };
  using OpenFiles = std::function<decltype(base::BulkStore::open)>;

  /// If another process has `folder`, it uses one beside it. `receipt` is the last mark's, and null for a new store.
  static base::Result<std::unique_ptr<RowStore>> open(const std::filesystem::path& folder, const base::Json& receipt,
                                                      const OpenFiles& open_files = base::BulkStore::open);
  /// Frees the disk that a store takes, unless it is in use.
  static void remove(const std::filesystem::path& folder);
  static TableId id_of(std::string_view topic);
  ~RowStore();

  [[nodiscard]] const std::string& id() const { return id_; }

  /// Whether it lacks writes that the receipt given to open() covers.
  [[nodiscard]] bool is_behind() const { return is_behind_; }
  [[nodiscard]] const Checkpoint& checkpoint() const { return checkpoint_; }
  /// Drops all rows, and the checkpoint.
  base::Result<> clear();
  /// Prepares for writes from the log, up to a mark at `position`.
  void follow_to(schemas::Position position) { bounds_ = {position, position}; }
  /// Records that it now has all that a mark covers, which has that receipt.
  base::Result<> reach(const Checkpoint& mark, const base::Json& receipt);
  /// Prepares for a source's own writes. `start` is where its stream resumes.
  base::Result<> begin_epoch(schemas::Epoch epoch, schemas::Position start);

  /// The tables that it has only some rows of, though a store that has followed the log all along has them all.
  [[nodiscard]] const std::set<TableId>& incomplete() const { return incomplete_; }
  void set_incomplete(TableId table, bool is_incomplete);
  /// The tables whose stale versions a standby has yet to erase from the files.
  [[nodiscard]] const std::set<TableId>& unpurged() const { return unpurged_; }
  void set_unpurged(TableId table, bool is_unpurged);

  /// What the row was just before `position`, if the store knows. Valid until the next read.
  base::Result<std::optional<RowVersion>> read(TableId table, std::string_view key, schemas::Position position);
  /// An empty row is a deletion.
  base::Result<> write(TableId table, std::string_view key, schemas::Position position, int32_t schema_version,
                       schemas::Row row);

  /// write() for a change from the log. It does nothing if the store has the row as of `position` or later.
  base::Result<> write_if_newer(TableId table, std::string_view key, schemas::Position position, int32_t schema_version,
                                schemas::Row row);
  /// write() for a row that did not exist just before. `floor` is its table's.
  base::Result<> insert(TableId table, std::string_view key, schemas::Position position, int32_t schema_version,
                        schemas::Row row, schemas::Position floor);
  /// write() for a row that a copy has read. Such rows are cheapest in long runs, in the order of their keys.
  /// `is_repeat` says that the store may have the whole table already.
  base::Result<> write_copied(TableId table, std::string_view key, schemas::Position position, int32_t schema_version,
                              schemas::Row row, bool is_repeat = false);

  /// Closes the writes that a mark at `position` covers, and gives the receipt for that mark.
  base::Result<base::Json> seal(schemas::Position position, const Checkpoint& durable);
  /// Moves sealed writes to the disk in the background, and says how many calls of seal() are durable. A mark must wait
  /// for its own.
  base::Result<uint64_t> sync();
  [[nodiscard]] bool is_syncing() const { return syncing_.valid(); }
  /// A mark at `position` is durable.
  void set_durable(schemas::Position position) { bounds_.durable = position; }
  /// Lets background compaction drop the versions that no longer matter. The floors must be in a durable mark.
  void release(Floors floors);

  /// The size of its files.
  [[nodiscard]] uint64_t bytes() const;
  /// Erases from the files, in the background, the versions of these tables that release() has made obsolete. No other
  /// purge may be running.
  void start_purge(std::vector<TableId> tables);
  /// Whether the last purge has ended.
  base::Result<bool> has_purged();

 private:
  RowStore() = default;
  base::Result<> open_store();
  /// Reads what the store says of itself. Its id stays empty if it says nothing.
  base::Result<> read_receipt();
  /// Stores that, behind all writes so far.
  base::Result<> write_receipt();
  void stop_background_work();
  void set_key(TableId table, std::string_view key);
  base::Result<> load(std::string& value);
  /// Adds a version to `earlier`, which is the value of `key_`.
  base::Result<> put(std::string_view earlier, schemas::Position position, int32_t schema_version, schemas::Row row,
                     bool is_copied);
  [[nodiscard]] schemas::Lsn& last_change();
  /// `receipt` goes behind the rows, unless it is empty.
  base::Result<> flush(std::string receipt = {});
  base::Result<> await_writing();
  base::Result<> write_out(const PendingRows& rows, std::string_view receipt);
  bool filter_versions(std::string_view key, std::string_view value, std::string& replacement) const;

  std::filesystem::path folder_;
  base::Descriptor lock_;
  std::string id_;
  OpenFiles open_files_;
  schemas::Epoch epoch_;
  uint64_t seals_ = 0;
  Checkpoint checkpoint_;
  bool is_behind_ = false;
  bool orders_integers_ = false;  ///< Keys have a byte for the length of their first integer, as in all new stores.
  std::set<TableId> incomplete_;
  std::set<TableId> unpurged_;
  bool changed_ = false;  ///< Since the last seal.
  bool unsynced_ = false;
  uint64_t sealed_spans_ = 0;
  uint64_t syncing_spans_ = 0;
  uint64_t synced_spans_ = 0;
  base::Async<base::Result<>> syncing_;
  base::Async<base::Result<>> purging_;
  VersionBounds bounds_;
  std::map<TableId, schemas::Position> last_deletions_;
  /// By a hash of the key, the last change that the stream has brought to any row with that hash.
  std::vector<schemas::Lsn> last_changes_ = std::vector<schemas::Lsn>(1 << 16);
  schemas::Lsn newest_change_;

  bool has_copied_rows_ = false;  ///< `pending_` has those, and no others.
  std::unique_ptr<PendingRows> pending_ = std::make_unique<PendingRows>();
  /// Older than `pending_`. Another thread reads it until `writing_` is ready.
  std::unique_ptr<PendingRows> flushed_ = std::make_unique<PendingRows>();
  base::Async<base::Result<>> writing_;
  std::string key_;
  std::string read_key_;  ///< The key whose current value is in `read_value_`. Empty if none.
  std::string read_value_;
  std::string other_value_;

  mutable std::mutex filter_mutex_;
  schemas::Position filter_durable_;
  Floors filter_floors_;
  std::unique_ptr<base::BulkStore> store_;
};

}  // namespace connectors
