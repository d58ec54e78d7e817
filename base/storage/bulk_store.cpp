#include "base/storage/bulk_store.h"

#include <rocksdb/compaction_filter.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/perf_level.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <atomic>

#include "base/files/disk.h"
#include "base/storage/read_ahead.h"
#include "base/storage/rocksdb_log.h"
#include "base/text/text.h"

namespace base {
namespace {

constexpr size_t kWriteBufferBytes = 24 << 20;
constexpr size_t kCacheBytes = 32 << 20;
constexpr size_t kKeptBatchBytes = 8 << 20;
constexpr double kBloomBitsPerKey = 10;
constexpr double kMemtableBloomShare = 0.02;
constexpr int kOpenFiles = 256;
/// The newest files are merged into the rest at this size or this number. A load's files are small, and since they
/// hardly overlap, a read passes over them for nothing.
constexpr uint64_t kBytesPerMerge = 8 * kWriteBufferBytes;
constexpr int kFilesPerMerge = 32;
/// A load gets a file of its own only if it is this large, and while the store has fewer files than that.
constexpr size_t kLeastLoadedBytes = 1 << 20;
constexpr uint64_t kMostLoadedFiles = 4096;
/// Nor if the files hold over this many times its size among its keys, since a compaction would soon rewrite all that.
constexpr uint64_t kMostOverlap = 2;
/// Reading ahead gives up at this many removed entries in a row.
constexpr uint64_t kMostSkippedEntries = 256;

class RocksCompactionFilter final : public rocksdb::CompactionFilter {
 public:
  explicit RocksCompactionFilter(BulkStore::CompactionFilter filter) : keep_(std::move(filter)) {}

  bool Filter(int /*level*/, const rocksdb::Slice& key, const rocksdb::Slice& value, std::string* replacement,
              bool* replaced) const override {
    replacement->clear();
    const bool kept = keep_(key.ToStringView(), value.ToStringView(), *replacement);
    *replaced = kept && !replacement->empty();
    return !kept;
  }

  [[nodiscard]] const char* Name() const override { return "waltide"; }

 private:
  BulkStore::CompactionFilter keep_;
};

/// The owner opens the store again after a failure, so RocksDB need not go back to the file that failed.
class NoSelfRecovery final : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* recover) override {
    *recover = false;
  }
};

rocksdb::Options bulk_options() {
  rocksdb::BlockBasedTableOptions table;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(kBloomBitsPerKey));
  // Indexes and filters are paged through the cache, so memory does not grow with the data.
  table.block_cache = rocksdb::NewLRUCache(kCacheBytes, 0, false, 0.5);
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  // Every read that misses the memtable checks each level-0 file. Those are few and small.
  table.metadata_cache_options.partition_pinning = rocksdb::PinningTier::kFlushedAndSimilar;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.create_if_missing = true;
  options.info_log = std::make_shared<NoRocksLog>();
  options.listeners.push_back(std::make_shared<NoSelfRecovery>());
  // Nearly every key that is read is there, so the last level's filters would only cost time.
  options.optimize_filters_for_hits = true;
  options.write_buffer_size = kWriteBufferBytes;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = kMemtableBloomShare;
  options.allow_concurrent_memtable_write = false;
  // The newest files are soon compacted, so compressing them would not pay.
  options.compression_per_level = {rocksdb::kNoCompression, rocksdb::kLZ4Compression};
  options.level0_file_num_compaction_trigger = kFilesPerMerge;
  options.level0_slowdown_writes_trigger = 2 * kFilesPerMerge;
  options.level0_stop_writes_trigger = 3 * kFilesPerMerge;
  options.max_bytes_for_level_base = kBytesPerMerge;
  options.level_compaction_dynamic_level_bytes = true;
  options.allow_fallocate = false;
  options.max_open_files = kOpenFiles;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  return options;
}

/// By default RocksDB counts each comparison of two keys, in a variable of the calling thread.
void stop_counting() { rocksdb::SetPerfLevel(rocksdb::PerfLevel::kDisable); }

/// RocksDB also reports corruption when it merely could not access a file.
bool means_damage(const rocksdb::Status& status) {
  const std::string text = status.ToString();
  if (status.IsPathNotFound() || text.contains(errno_text(ENOENT))) return true;
  return (status.IsCorruption() || status.IsInvalidArgument() || status.IsNotSupported()) && !text.contains("IO error");
}

class RocksBulkStore final : public BulkStore {
 public:
  RocksBulkStore(std::string folder, CompactionFilter filter)
      : folder_(std::move(folder)), filter_(std::move(filter)) {}

  Result<> open() {
    rocksdb::Options options = bulk_options();
    options.compaction_filter = &filter_;
    remove_unfinished_load();
    rocksdb::DB* opened = nullptr;
    Result<> outcome = check("open", rocksdb::DB::Open(options, folder_, &opened));
    if (!outcome && damaged_) outcome.error().kind = ErrorKind::kPermanent;
    db_.reset(opened);
    return outcome;
  }

  Result<bool> get(std::string_view key, std::string& value) override {
    stop_counting();
    if (const std::optional<std::string_view> ahead = read_ahead(key)) {
      value = *ahead;
      return true;
    }
    const rocksdb::Status status = db_->Get(reading_, key, &value);
    if (status.IsNotFound()) return false;
    WT_TRY(check("read", status));
    return true;
  }

  void stage(std::string_view key, std::string_view value) override {
    if (staged_.ok()) staged_ = batch_.Put(key, value);
  }

  Result<> write() override {
    stop_counting();
    if (staged_.ok()) staged_ = db_->Write({}, &batch_);
    ++writes_;
    WT_TRY(check("write to", staged_));
    batch_.GetDataSize() > kKeptBatchBytes ? void(batch_ = rocksdb::WriteBatch()) : batch_.Clear();
    return {};
  }

  void stage_sorted(std::span<const Entry> entries) override {
    stop_counting();
    if (staged_.ok() && is_worth_a_file(entries)) {
      staged_ = ingest(entries);
      remove_unfinished_load();
      return;
    }
    for (const auto& [key, value] : entries) stage(key, value);
  }

  /// Not by SyncWAL(): Debian's RocksDB 7.8 aborts the process there if a write on another thread has just failed.
  Result<> sync() override {
    const Result<> synced = sync_logs();
    return synced ? synced : check("sync", rocksdb::Status::IOError(synced.error().message));
  }

  Result<> compact(std::string_view prefix) override {
    // The rest of a key is text, in which no byte is this high.
    const std::string end = std::string(prefix) + '\xFF';
    const rocksdb::Slice first(prefix);
    const rocksdb::Slice last(end);
    return check("compact", db_->CompactRange({}, &first, prefix.empty() ? nullptr : &last));
  }

  void stop_compacting() override { db_->DisableManualCompaction(); }
  [[nodiscard]] bool damaged() const override { return damaged_; }

 private:
  /// It leaves errors for the lookup that follows to report. It keeps no iterator, which would keep old files alive.
  std::optional<std::string_view> read_ahead(std::string_view key) {
    if (const uint64_t writes = writes_; std::exchange(writes_when_read_, writes) != writes) ahead_.clear();
    if (const std::optional<std::string_view> found = ahead_.find(key)) return found;
    if (!ahead_.wants_entries_from(key)) return std::nullopt;
    rocksdb::ReadOptions once;
    once.fill_cache = false;
    once.max_skippable_internal_keys = kMostSkippedEntries;
    const std::unique_ptr<rocksdb::Iterator> entry(db_->NewIterator(once));
    entry->Seek(key);
    while (entry->Valid() && ahead_.add(entry->key().ToStringView(), entry->value().ToStringView())) entry->Next();
    return ahead_.find(key);
  }

  [[nodiscard]] std::string load_path() const { return folder_ + "/loading.tmp"; }

  /// It may be a second name of one of the store's files, so it must never be opened for writing.
  void remove_unfinished_load() const {
    std::error_code ignored;
    std::filesystem::remove(load_path(), ignored);
  }

  [[nodiscard]] bool is_worth_a_file(std::span<const Entry> entries) const {
    size_t bytes = 0;
    for (const auto& [key, value] : entries) bytes += key.size() + value.size();
    if (bytes < kLeastLoadedBytes) return false;
    std::string files;
    db_->GetProperty(fmt::format("{}{}", rocksdb::DB::Properties::kNumFilesAtLevelPrefix, db_->NumberLevels() - 1),
                     &files);
    if (parse_number<uint64_t>(files) >= kMostLoadedFiles) return false;
    const rocksdb::Range range(entries.front().first, entries.back().first);
    uint64_t overlap = 0;
    if (!db_->GetApproximateSizes(&range, 1, &overlap).ok() || overlap > kMostOverlap * bytes) return false;
    // RocksDB would first flush a memtable that has keys among these, and so make a tiny file each time.
    rocksdb::ReadOptions in_memory;
    in_memory.read_tier = rocksdb::kMemtableTier;
    in_memory.total_order_seek = true;
    const std::unique_ptr<rocksdb::Iterator> recent(db_->NewIterator(in_memory));
    recent->Seek(entries.front().first);
    return !recent->Valid() || recent->key().ToStringView() > entries.back().first;
  }

  rocksdb::Status ingest(std::span<const Entry> entries) {
    rocksdb::SstFileWriter file({}, db_->GetOptions(), nullptr, /*invalidate_page_cache=*/false, rocksdb::Env::IO_TOTAL,
                                /*skip_filters=*/true);
    rocksdb::Status status = file.Open(load_path());
    for (auto entry = entries.begin(); status.ok() && entry != entries.end(); ++entry)
      status = file.Put(entry->first, entry->second);
    if (status.ok()) status = file.Finish();
    rocksdb::IngestExternalFileOptions how;
    how.move_files = true;
    how.write_global_seqno = false;
    return status.ok() ? db_->IngestExternalFile({load_path()}, how) : status;
  }

  Result<> sync_logs() {
    Disk& disk = local_disk();
    WT_ASSIGN(std::vector<std::string> logs, disk.list(folder_));
    std::erase_if(logs, [](const std::string& name) { return !name.ends_with(".log"); });
    for (const std::string& name : logs) {
      const std::string path = fmt::format("{}/{}", folder_, name);
      const Result<std::shared_ptr<File>> file = disk.open(path);
      // RocksDB removes a log once its writes are durable in a table file.
      if (std::error_code error; !file && !std::filesystem::exists(path, error) && !error) continue;
      WT_TRY(file);
      WT_TRY((*file)->sync());
    }
    if (logs != named_logs_) WT_TRY(disk.sync_folder(folder_));
    named_logs_ = std::move(logs);
    return {};
  }

  Result<> check(std::string_view action, const rocksdb::Status& status) {
    if (status.ok()) return {};
    if (means_damage(status)) damaged_ = true;
    return transient("cannot {} {}: {}", action, folder_, status.ToString())
        .fix("check the disk's health and free space");
  }

  const std::string folder_;
  RocksCompactionFilter filter_;
  std::unique_ptr<rocksdb::DB> db_;
  const rocksdb::ReadOptions reading_;
  ReadAhead ahead_;
  std::atomic<uint64_t> writes_ = 0;
  uint64_t writes_when_read_ = 0;
  rocksdb::WriteBatch batch_;
  rocksdb::Status staged_;  ///< The first failure to stage or write. RocksDB may abort if asked to write after one.
  std::vector<std::string> named_logs_;  ///< Those whose names are durable.
  std::atomic<bool> damaged_ = false;
};

}  // namespace

Result<std::unique_ptr<BulkStore>> BulkStore::open(const std::filesystem::path& folder, CompactionFilter filter) {
  auto store = std::make_unique<RocksBulkStore>(folder, std::move(filter));
  WT_TRY(store->open());
  return store;
}

}  // namespace base
