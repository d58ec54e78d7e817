#pragma once

#include <map>
#include <mutex>

#include "base/files/descriptor.h"
#include "base/storage/bulk_store.h"
#include "base/tasks/async.h"
#include "base/text/json.h"
#include "connectors/row_store/pending_rows.h"
#include "connectors/row_store/row_versions.h"

namespace connectors {

/// The last known state of each row of a source, for the old rows that its database does not log.
///
/// It commits separately from the commit marks, and always before them. Each mark carries a receipt that identifies the
/// store and its last commit. A store that does not match the last mark's receipt, because it is another node's, an old
/// backup or damaged, is emptied and takes a new id. One that merely cannot be opened now, as on a full disk, is left
/// as it is. For one thread.
class RowStore {
 public:
  /// Stands for a table in keys.
  using TableId = uint64_t;
  /// For each table, the position below which its versions are stale.
  using Floors = std::map<TableId, schemas::Position>;

  using OpenFiles = std::function<decltype(base::BulkStore::open)>;

  /// If another process has `folder`, it uses one beside it. `start` is where the stream resumes.
  static base::Result<std::unique_ptr<RowStore>> open(const std::filesystem::path& folder, const base::Json& receipt,
                                                      schemas::Position start,
                                                      const OpenFiles& open_files = base::BulkStore::open);
  /// Frees the disk that a store takes, unless it is in use.
  static void remove(const std::filesystem::path& folder);
  static TableId id_of(std::string_view topic);
  ~RowStore();

  [[nodiscard]] const std::string& id() const { return id_; }

  /// What the row was just before `position`, if the store knows. Valid until the next read.
  base::Result<std::optional<RowVersion>> read(TableId table, std::string_view key, schemas::Position position);
  /// An empty row is a deletion.
  base::Result<> write(TableId table, std::string_view key, schemas::Position position, int32_t schema_version,
                       schemas::Row row);

  /// write() for a row that did not exist just before. `floor` is its table's.
  base::Result<> insert(TableId table, std::string_view key, schemas::Position position, int32_t schema_version,
                        schemas::Row row, schemas::Position floor);

  /// Closes the writes that a mark at `position` covers, and gives the receipt for that mark.
  base::Result<base::Json> seal(schemas::Position position);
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
  base::Result<> open_store(const OpenFiles& open_files);
  /// False if the store is not the one that gave the receipt, or is behind it.
  base::Result<bool> honours(const base::Json& receipt);
  void set_key(TableId table, std::string_view key);
  base::Result<> load(std::string& value);
  base::Result<> flush();
  base::Result<> await_writing();
  base::Result<> write_out(const PendingRows& rows);
  bool filter_versions(std::string_view key, std::string_view value, std::string& replacement) const;

  std::filesystem::path folder_;
  base::Descriptor lock_;
  std::string id_;
  uint64_t seals_ = 0;
  bool changed_ = false;  ///< Since the last seal.
  bool unsynced_ = false;
  uint64_t sealed_spans_ = 0;
  uint64_t syncing_spans_ = 0;
  uint64_t synced_spans_ = 0;
  base::Async<base::Result<>> syncing_;
  base::Async<base::Result<>> purging_;
  VersionBounds bounds_;
  std::map<TableId, schemas::Position> last_deletions_;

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
