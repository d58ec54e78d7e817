#include "connectors/row_store/row_store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "base/byte_writer.h"
#include "base/bytes.h"
#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/versioned.h"

namespace connectors {
namespace {

namespace fs = std::filesystem;
using base::Json;
using base::Result;
using schemas::Position;

constexpr int64_t kReceiptFormat = 2;
/// A store that nothing is written to still moves its checkpoint on, since old marks are trimmed.
constexpr int64_t kMarksPerCheckpoint = 1000;
/// Shorter than any row's key.
constexpr std::string_view kReceiptKey = "receipt";
/// Enough for a whole chunk of a copy, which then becomes one file.
constexpr size_t kPendingBytes = 6 << 20;
constexpr size_t kLargeRowBytes = 2 << 20;
constexpr size_t kBytesWorthAThread = 32 << 10;
constexpr int kMaxProcesses = 16;

base::Descriptor try_lock(const fs::path& folder) {
  base::Descriptor lock(::open((folder.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  return base::Descriptor();
}

/// How many digits the first value of a key such as {"id":42} has. Zero if that is no integer. With this in front, keys
/// sort as a copy reads them, and as a sequence gives them out.
char integer_length(std::string_view key) {
  constexpr size_t kMostDigits = 20;
  const std::string_view value = key.substr(std::min(key.find(':'), key.size() - 1) + 1, kMostDigits);
  return static_cast<char>(std::ranges::find_if(value, [](char c) { return c < '0' || c > '9'; }) - value.begin());
}

void erase(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

}  // namespace

Result<std::unique_ptr<RowStore>> RowStore::open(const fs::path& folder, const Json& receipt,
                                                 const OpenFiles& open_files) {
  std::unique_ptr<RowStore> store(new RowStore());
  std::error_code error;
  fs::create_directories(folder.parent_path(), error);
  fs::permissions(folder.parent_path(), fs::perms::owner_all, error);
  for (int number = 1; !store->lock_; ++number) {
    store->folder_ = number == 1 ? folder.string() : fmt::format("{}.{}", folder.string(), number);
    store->lock_ = try_lock(store->folder_);
    if (!store->lock_ && (errno != EWOULDBLOCK || number == kMaxProcesses)) {
      return base::fail("cannot keep a row store in {}: {}", folder.string(), base::errno_text(errno))
          .fix("name a writable folder with --data-dir, or set `before: keys`");
    }
  }
  store->open_files_ = open_files;
  const Result<> opened = store->open_store();
  const Result<> usable = opened ? store->read_receipt() : opened;
  const bool damaged = opened ? store->store_->damaged() : opened.error().kind == base::ErrorKind::kPermanent;
  if (!usable && !damaged) return base::Failure(usable.error());
  if (!usable) base::log_warn("{}", usable.error().message);
  const bool is_ours = usable && !store->id_.empty() && store->id_ == receipt["id"].text();
  if (!is_ours) WT_TRY(store->clear());
  store->is_behind_ = !receipt.is_null() && (!is_ours || store->epoch_.value != receipt["epoch"].integer() ||
                                             store->seals_ < receipt["seals"].unsigned_integer());
  store->id_ = receipt.is_null() ? base::random_hex(8) : receipt["id"].text();
  return store;
}

Result<> RowStore::clear() {
  stop_background_work();
  writing_ = {};
  store_.reset();
  erase(folder_);
  pending_->clear();
  flushed_->clear();
  read_key_.clear();
  checkpoint_ = {};
  seals_ = 0;
  orders_integers_ = true;
  incomplete_.clear();
  unpurged_.clear();
  return open_store();
}

void RowStore::remove(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) return;
  if (const base::Descriptor lock = try_lock(folder)) erase(folder);
}

RowStore::TableId RowStore::id_of(std::string_view topic) { return base::load_be<TableId>(base::sha256(topic).data()); }

void RowStore::stop_background_work() {
  if (purging_.valid()) {
    store_->stop_compacting();
    purging_ = {};
  }
  syncing_ = {};
  std::ignore = await_writing();
}

RowStore::~RowStore() {
  stop_background_work();
  const bool damaged = store_ && store_->damaged();
  store_.reset();
  if (damaged) erase(folder_);
}

Result<> RowStore::open_store() {
  WT_ASSIGN(store_, open_files_(folder_, [this](std::string_view key, std::string_view value, std::string& kept) {
              return filter_versions(key, value, kept);
            }));
  return {};
}

Result<> RowStore::read_receipt() {
  std::string text;
  WT_ASSIGN(const bool found, store_->get(kReceiptKey, text));
  if (!found) return {};
  WT_ASSIGN(const Json last, schemas::parse_versioned(text, "the row store in " + folder_.string(), kReceiptFormat));
  id_ = last["id"].text();
  epoch_ = schemas::Epoch(last["epoch"].integer());
  seals_ = last["seals"].unsigned_integer();
  orders_integers_ = last["orders_integers"].boolean();
  if (last.has("mark")) checkpoint_ = {last["mark"].integer(), schemas::Lsn(last["lsn"].unsigned_integer())};
  for (const Json& table : last["incomplete"].items()) incomplete_.insert(table.unsigned_integer());
  for (const Json& table : last["unpurged"].items()) unpurged_.insert(table.unsigned_integer());
  return {};
}

Result<> RowStore::write_receipt() {
  const Json receipt = Json::object({{"format", kReceiptFormat},
                                     {"id", id_},
                                     {"epoch", epoch_.value},
                                     {"seals", seals_},
                                     {"orders_integers", orders_integers_},
                                     {"mark", checkpoint_.mark},
                                     {"lsn", checkpoint_.lsn.value},
                                     {"incomplete", Json::array_of(incomplete_)},
                                     {"unpurged", Json::array_of(unpurged_)}});
  changed_ = false;
  unsynced_ = true;
  return flush(receipt.dump());
}

Result<> RowStore::reach(const Checkpoint& mark, const Json& receipt) {
  const bool is_news = changed_ || checkpoint_.mark < 0 || epoch_.value != receipt["epoch"].integer() ||
                       seals_ != receipt["seals"].unsigned_integer();
  if (!is_news && mark.mark < checkpoint_.mark + kMarksPerCheckpoint) return {};
  checkpoint_ = mark;
  epoch_ = schemas::Epoch(receipt["epoch"].integer());
  seals_ = receipt["seals"].unsigned_integer();
  return write_receipt();
}

Result<> RowStore::begin_epoch(schemas::Epoch epoch, Position start) {
  if (is_syncing()) WT_TRY(syncing_.take());
  epoch_ = epoch;
  bounds_ = {start, start};
  changed_ = true;
  return {};
}

void RowStore::set_incomplete(TableId table, bool is_incomplete) {
  changed_ = (is_incomplete ? incomplete_.insert(table).second : incomplete_.erase(table) > 0) || changed_;
}

void RowStore::set_unpurged(TableId table, bool is_unpurged) {
  changed_ = (is_unpurged ? unpurged_.insert(table).second : unpurged_.erase(table) > 0) || changed_;
}

void RowStore::set_key(TableId table, std::string_view key) {
  key_.clear();
  base::ByteWriter out(key_);
  base::store_be(out.take(sizeof table).data(), table);
  if (orders_integers_) out += integer_length(key);
  out += key;
}

Result<> RowStore::load(std::string& value) {
  if (value.capacity() > kLargeRowBytes) std::string().swap(value);
  for (PendingRows* rows : {pending_.get(), flushed_.get()}) {
    if (const std::optional<std::string_view> recent = rows->find(key_)) {
      value = *recent;
      return {};
    }
  }
  WT_ASSIGN(const bool found, store_->get(key_, value));
  if (!found) value.clear();
  return {};
}

Result<std::optional<RowVersion>> RowStore::read(TableId table, std::string_view key, Position position) {
  set_key(table, key);
  WT_TRY(load(read_value_));
  read_key_ = key_;
  std::optional<RowVersion> version = version_before(read_value_, position);
  if (version && version->schema_version == 0) version.reset();
  return version;
}

Result<> RowStore::write(TableId table, std::string_view key, Position position, int32_t schema_version,
                         schemas::Row row) {
  set_key(table, key);
  if (row.empty()) last_deletions_[table] = position;
  const bool was_read = key_ == read_key_;
  if (was_read) read_key_.clear();
  if (!was_read) WT_TRY(load(other_value_));
  last_change() = newest_change_ = position.lsn;
  return put(was_read ? read_value_ : other_value_, position, schema_version, row, false);
}

schemas::Lsn& RowStore::last_change() { return last_changes_[std::hash<std::string>()(key_) % last_changes_.size()]; }

Result<> RowStore::put(std::string_view earlier, Position position, int32_t schema_version, schemas::Row row,
                       bool is_copied) {
  if (is_copied != has_copied_rows_ && pending_->bytes() > 0) WT_TRY(flush());
  has_copied_rows_ = is_copied;
  pending_->put(key_, [&](std::string& out) { add_version(out, earlier, position, schema_version, row, bounds_); });
  changed_ = true;
  return pending_->bytes() > kPendingBytes ? flush() : Result<>();
}

Result<> RowStore::write_copied(TableId table, std::string_view key, Position position, int32_t schema_version,
                                schemas::Row row, bool is_repeat) {
  set_key(table, key);
  read_key_.clear();
  other_value_.clear();
  // A first copy's row has an earlier version only if the stream has changed it, and mostly it need not be read.
  if (is_repeat || (newest_change_ >= bounds_.durable.lsn && last_change() >= bounds_.durable.lsn))
    WT_TRY(load(other_value_));
  return put(other_value_, position, schema_version, row, true);
}

Result<> RowStore::write_if_newer(TableId table, std::string_view key, Position position, int32_t schema_version,
                                  schemas::Row row) {
  set_key(table, key);
  WT_TRY(load(read_value_));
  read_key_ = key_;
  const std::optional<RowVersion> newest = version_before(read_value_, {UINT32_MAX});
  return newest && newest->position >= position ? Result<>() : write(table, key, position, schema_version, row);
}

Result<> RowStore::insert(TableId table, std::string_view key, Position position, int32_t schema_version,
                          schemas::Row row, Position floor) {
  // An earlier row with this key matters only to a replay of its removal, so mostly there is no need to look for one.
  if (std::max(floor, last_deletions_[table]) < bounds_.durable) {
    set_key(table, key);
    read_key_ = key_;
    read_value_.clear();
  }
  return write(table, key, position, schema_version, row);
}

Result<> RowStore::flush(std::string receipt) {
  WT_TRY(await_writing());
  flushed_->clear();
  // A very large row should not stay in memory while the next is read.
  if (pending_->bytes() < kBytesWorthAThread || pending_->bytes() > kPendingBytes + kLargeRowBytes) {
    WT_TRY(write_out(*pending_, receipt));
    pending_->clear();
    return {};
  }
  std::swap(pending_, flushed_);
  writing_ =
      base::Async<Result<>>::start([this, receipt = std::move(receipt)] { return write_out(*flushed_, receipt); });
  return {};
}

Result<> RowStore::await_writing() {
  if (writing_.valid() && !writing_.get()) return writing_.get();
  writing_ = {};
  return {};
}

Result<> RowStore::write_out(const PendingRows& rows, std::string_view receipt) {
  const std::vector<PendingRows::Pair> sorted = rows.sorted();
  // Each table goes by itself, since one's rows may be neighbours while another's are scattered.
  const auto table_of = [](const PendingRows::Pair& row) { return base::load_be<TableId>(row.first.data()); };
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto end = std::ranges::upper_bound(first, sorted.end(), table_of(*first), {}, table_of);
    store_->stage_sorted({std::exchange(first, end), end});
  }
  if (!receipt.empty()) store_->stage(kReceiptKey, receipt);
  return store_->write();
}

void RowStore::start_purge(std::vector<TableId> tables) {
  purging_ = base::Async<Result<>>::start([this, tables = std::move(tables), writing = writing_]() -> Result<> {
    if (writing.valid()) std::ignore = writing.get();
    for (const TableId table : tables) {
      std::string prefix;
      base::append_be(prefix, table);
      WT_TRY(store_->compact(prefix));
    }
    return {};
  });
}

Result<bool> RowStore::has_purged() {
  if (!purging_.valid()) return true;
  if (!purging_.is_ready()) return false;
  WT_TRY(purging_.take());
  return true;
}

Result<Json> RowStore::seal(Position position, const Checkpoint& durable) {
  bounds_.sealed = position;
  ++sealed_spans_;
  if (changed_ || durable.mark >= checkpoint_.mark + kMarksPerCheckpoint) {
    checkpoint_ = durable;
    ++seals_;
    WT_TRY(write_receipt());
  }
  return Json::object({{"id", id_}, {"epoch", epoch_.value}, {"seals", seals_}});
}

Result<uint64_t> RowStore::sync() {
  if (is_syncing()) {
    if (!syncing_.is_ready()) return synced_spans_;
    WT_TRY(syncing_.take());
    synced_spans_ = syncing_spans_;
  }
  if (!std::exchange(unsynced_, false)) return synced_spans_ = sealed_spans_;
  syncing_spans_ = sealed_spans_;
  syncing_ = base::Async<Result<>>::start(
      [this, writing = writing_] { return writing.valid() && !writing.get() ? writing.get() : store_->sync(); });
  return synced_spans_;
}

void RowStore::release(Floors floors) {
  const std::scoped_lock lock(filter_mutex_);
  filter_durable_ = bounds_.durable;
  filter_floors_ = std::move(floors);
}

bool RowStore::filter_versions(std::string_view key, std::string_view value, std::string& replacement) const {
  if (key == kReceiptKey) return true;
  const std::scoped_lock lock(filter_mutex_);
  const auto stale = filter_floors_.find(base::load_be<TableId>(key.data()));
  Position floor = stale == filter_floors_.end() ? Position() : stale->second.floor;
  if (stale != filter_floors_.end() && stale->second.floor_of_key)
    floor = std::max(floor, stale->second.floor_of_key(key.substr(sizeof(TableId) + (orders_integers_ ? 1 : 0))));
  const std::string_view live = live_versions(value, filter_durable_, floor);
  if (live.size() < value.size()) replacement = live;
  return !live.empty();
}

uint64_t RowStore::bytes() const {
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code gone;
    if (const uint64_t size = entry->file_size(gone); !gone) total += size;
  }
  return total;
}

}  // namespace connectors
