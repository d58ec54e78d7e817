#include "app/access/outbox.h"

#include <atomic>
#include <filesystem>
#include <utility>

#include "base/files/disk.h"
#include "base/logging/log.h"
#include "base/text/encoding.h"

namespace app {
namespace {

constexpr base::Seconds kOutboxTimeout{2};
constexpr base::Seconds kOutboxRetryPause{1};
constexpr base::Seconds kOutboxFlushTimeout{1};
constexpr size_t kKeyRandomBytes = 6;

base::Result<> create_folders(const std::filesystem::path& path) {
  std::error_code ignored;  // Creating it reports whatever is wrong.
  if (path.empty() || std::filesystem::exists(path, ignored)) return {};
  WT_TRY(create_folders(path.parent_path()));
  WT_TRY(base::local_disk().create_folder(path));
  return base::local_disk().sync_folder(base::parent_of(path));
}

}  // namespace

Outbox::Outbox(const stream::Client& client, stream::NewTopic topic, std::string folder)
    : client_(client.with_timeout(kOutboxTimeout)),
      topic_(std::move(topic)),
      folder_(std::move(folder)),
      waiting_(load()),
      task_("outbox", [this](const base::Task::Context& context) { return step(context); }) {}

Outbox::~Outbox() { flush(); }

std::string Outbox::new_key() {
  static std::atomic<uint32_t> count = 0;
  return fmt::format("{:012x}{:08x}{}", base::unix_ms(), count++, base::random_hex(kKeyRandomBytes));
}

std::deque<Outbox::Record> Outbox::load() const {
  std::deque<Record> records;
  const base::Result<std::vector<std::string>> names = base::local_disk().list(folder_);
  if (!names) {
    base::log_warn("records for topic {} may be left unsent: {}", topic_.name, names.error().text());
    return records;
  }
  for (const std::string& name : *names) {
    // A name with an ending is the draft of a write that did not finish.
    if (name.contains('.')) continue;
    base::Result<std::string> value = base::local_disk().read_whole(folder_ + "/" + name);
    if (value) {
      records.push_back({name, *std::move(value)});
    } else {
      base::log_warn("a record for topic {} is left unsent: {}", topic_.name, value.error().text());
    }
  }
  return records;
}

base::Result<> Outbox::save(const Record& record) const {
  WT_TRY(create_folders(folder_));
  return base::local_disk().replace(folder_ + "/" + record.key, record.value);
}

void Outbox::remove_file(const std::string& key) const {
  // A file that stays is only sent again by the next process.
  if (const base::Result<> removed = base::local_disk().remove(folder_ + "/" + key); !removed)
    base::log_debug("{}", removed.error().text());
}

void Outbox::hold(const Record& record) {
  if (const base::Result<> saved = save(record); !saved) base::log_debug("{}", saved.error().text());
}

void Outbox::send(Record record) {
  if (const base::Result<> saved = save(record); !saved) {
    base::log_warn("{}. So until topic {} has it, this is only in memory: {}", saved.error().message, topic_.name,
                   record.value);
  }
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(record));
  if (waiting_.size() > kMostWaiting) {
    base::log_error("{} records wait for topic {}, so the oldest is given up: {}", kMostWaiting, topic_.name,
                    waiting_.front().value);
    remove_file(waiting_.front().key);
    waiting_.pop_front();
  }
  task_.wake();
}

void Outbox::flush() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kOutboxFlushTimeout, [this] { return waiting_.empty() || error_; });
}

std::vector<Outbox::Record> Outbox::waiting() const {
  const std::scoped_lock lock(mutex_);
  return {waiting_.begin(), waiting_.end()};
}

std::optional<base::Error> Outbox::error() const {
  const std::scoped_lock lock(mutex_);
  return error_;
}

base::Result<> Outbox::append(const Record& record) {
  WT_ASSIGN(const bool exists, client_.has_topic(topic_.name));
  if (!exists) WT_TRY(client_.create_topics({&topic_, 1}));
  const schemas::Record records[] = {{.key = record.key, .value = record.value}};
  WT_TRY(client_.append(topic_.name, records));
  return {};
}

std::optional<base::Wait> Outbox::step(const base::Task::Context& context) {
  while (!context.stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (waiting_.empty()) return base::Wait{};
    const Record record = waiting_.front();
    lock.unlock();
    const base::Result<> appended = append(record);
    if (appended) remove_file(record.key);
    lock.lock();
    changed_.notify_all();
    if (!appended) {
      if (!std::exchange(error_, appended.error()))
        base::log_warn("records wait in {} until topic {} can be written: {}", folder_, topic_.name, error_->text());
      return base::Wait{.until = base::now() + kOutboxRetryPause};
    }
    if (std::exchange(error_, std::nullopt)) base::log_info("topic {} can be written again", topic_.name);
    if (waiting_.front().key == record.key) waiting_.pop_front();
  }
  return std::nullopt;
}

}  // namespace app
