#pragma once

#include <map>
#include <mutex>
#include <set>

#include "stream/client/backend.h"

namespace stream {

/// A copy in memory of a small topic with one partition, which all its readers in a process share. It has no thread:
/// whichever reader comes first takes in the new records. Thread-safe.
class TopicCache : public std::enable_shared_from_this<TopicCache> {
 public:
  enum class Keep { kAllRecords, kNewestOfEachKey };

  static base::Result<std::shared_ptr<TopicCache>> open(Backend& backend, const std::string& topic, Keep keep);

  /// A reader that starts at the first record.
  std::unique_ptr<Reader> read(OnReady on_ready);

  /// The offset after the last record that it has taken in.
  [[nodiscard]] int64_t end() const;
  /// Whether its readers get an error once they have read all that it holds.
  [[nodiscard]] bool has_failed() const;

 private:
  class Cursor;

  explicit TopicCache(Keep keep) : keep_(keep) {}
  /// The first record at or after `offset` that has arrived, if any.
  base::Result<Message> find(int64_t offset);
  base::Result<> take_in_new_records();

  const Keep keep_;

  /// Apart from `mutex_`, which is held during calls to `source_`.
  std::mutex signals_mutex_;
  std::set<ReadySignal*> signals_;

  mutable std::mutex mutex_;
  std::map<int64_t, Message> records_;  ///< By offset.
  std::map<std::string, int64_t> offset_of_key_;
  std::optional<base::Error> error_;
  std::unique_ptr<Reader> source_;  ///< Last, since it raises the signals until it is destroyed.
};

}  // namespace stream
