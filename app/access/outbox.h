#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/tasks/task.h"
#include "stream/client/client.h"

namespace app {

/// Writes records to a topic of one partition for callers that cannot wait for the brokers. Each record stays in a file
/// until the topic has it, so it outlasts an outage and a restart. It may reach the topic more than once. Thread-safe.
class Outbox {
 public:
  /// Beyond this, the oldest record is printed to the program's log and given up.
  static constexpr size_t kMostWaiting = 10'000;

  struct Record {
    std::string key;  ///< From new_key().
    std::string value;
  };

  /// Sends what an earlier process has left in `folder`. The folder and the topic are made once there is a record.
  Outbox(const stream::Client& client, stream::NewTopic topic, std::string folder);
  /// Gives the waiting records a moment to be sent.
  ~Outbox();

  /// Unique in the cluster, and later than this process's earlier keys.
  static std::string new_key();

  /// Stores a record that is sent only if the process ends before send() is called for its key.
  void hold(const Record& record);
  void send(Record record);

  /// Waits briefly until the topic has every record. It does not wait while the topic is known to be failing.
  void flush();

  /// Oldest first.
  [[nodiscard]] std::vector<Record> waiting() const;
  /// Why the last attempt to write the topic failed, if it did.
  [[nodiscard]] std::optional<base::Error> error() const;

 private:
  [[nodiscard]] std::deque<Record> load() const;
  [[nodiscard]] base::Result<> save(const Record& record) const;
  void remove_file(const std::string& key) const;
  std::optional<base::Wait> step(const base::Task::Context& context);
  base::Result<> append(const Record& record);

  const stream::Client client_;
  const stream::NewTopic topic_;
  const std::string folder_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Record> waiting_;
  std::optional<base::Error> error_;

  base::Task task_;
};

}  // namespace app
