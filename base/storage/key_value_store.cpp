#include "base/storage/key_value_store.h"

#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <filesystem>
#include <set>

#include "base/storage/rocksdb_log.h"

namespace base {
namespace {

class RocksStore final : public KeyValueStore {
 public:
  RocksStore(std::unique_ptr<rocksdb::DB> db, std::string folder) : db_(std::move(db)), folder_(std::move(folder)) {}

  Result<> write(const std::vector<Change>& changes) override {
    rocksdb::WriteBatch batch;
    for (const Change& change : changes) {
      WT_TRY(check("write to", change.kind == Change::Kind::kPut ? batch.Put(change.key, change.operand)
                                                                 : batch.DeleteRange(change.key, change.operand)));
    }
    rocksdb::WriteOptions options;
    options.sync = true;
    return check("write to", db_->Write(options, &batch));
  }

  Result<> scan(const Visitor& visit) override {
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator(options));
    for (cursor->SeekToFirst(); cursor->Valid(); cursor->Next()) {
      WT_TRY(visit(cursor->key().ToStringView(), cursor->value().ToStringView()));
    }
    return check("read", cursor->status());
  }

 private:
  Result<> check(std::string_view action, const rocksdb::Status& status) const {
    if (!status.ok()) return fail("cannot {} {}: {}", action, folder_, status.ToString());
    return {};
  }

  std::unique_ptr<rocksdb::DB> db_;
  std::string folder_;
};

}  // namespace

Result<std::unique_ptr<KeyValueStore>> open_rocksdb(const std::string& folder) {
  // RocksDB would open without its write-ahead log, and so without the newest writes.
  std::set<std::string> kinds;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) kinds.insert(entry.path().extension());
  if (kinds.contains(".sst") && !kinds.contains(".log")) {
    return fail("{} is damaged: its .log file is missing", folder).fix("restore the data folder from a backup");
  }
  rocksdb::Options options;
  options.create_if_missing = true;
  options.info_log = std::make_shared<NoRocksLog>();
  options.write_buffer_size = 2 << 20;
  // RocksDB preallocates its write-ahead log, so that metadata can still be written once records fill the disk.
  options.allow_fallocate = true;
  options.manifest_preallocation_size = 64 << 10;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  // The default would drop everything after a damaged record in silence.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  rocksdb::DB* opened = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(options, folder, &opened);
  if (!status.ok()) {
    return fail("cannot open {}: {}", folder, status.ToString())
        .fix("check the disk's health and free space; if files are damaged, restore the data folder from a backup");
  }
  return std::make_unique<RocksStore>(std::unique_ptr<rocksdb::DB>(opened), folder);
}

}  // namespace base
