#pragma once

#include <condition_variable>
#include <mutex>
#include <set>

#include "base/tasks/task.h"
#include "base/tasks/worker_status.h"
#include "stream/client/client.h"

namespace stream {

/// Elects the process that runs a source, or each shard of a database sink. The lease belongs to the consumer group
/// member that is assigned a given partition: that of the source's marks topic, or with several shards, one of an empty
/// topic. Heartbeats run in the background, so a busy holder stays a member. A frozen holder can lose its lease without
/// knowing, so whatever it writes needs fencing as well. Thread-safe.
class GroupLease {
 public:
  GroupLease(Client client, std::string group, std::string source, int32_t shards = 1);

  /// Joins the group if need be, and waits for the lease, showing that on `board` if it takes long. False if stopped.
  base::Result<bool> acquire(const std::stop_token& stop, base::StatusBoard& board, int32_t shard = 0);

  /// Fails while the group cannot be joined.
  [[nodiscard]] base::Result<bool> is_held(int32_t shard = 0) const;

  /// Has the offsets committed to the group in the background. They inform others, and nothing depends on them.
  void report(const Offsets& offsets);

  /// Gives up every lease, and waits until it has left the group.
  void leave();

 private:
  std::optional<base::Wait> step(const base::Task::Context& context);
  base::Result<> join(const base::Task::Context& context);
  /// Returns when it should be called next.
  base::Instant commit_reports();
  void drop_member(std::optional<base::Error> error);

  const Client client_;
  const std::string group_;
  const std::string source_;
  const int32_t shards_;

  // For the task.
  std::unique_ptr<GroupMember> member_;
  base::Instant join_at_;
  Commits committing_;
  base::Instant commit_at_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<int32_t> held_;
  std::optional<base::Error> error_;
  Commits reports_;
  std::unique_ptr<base::Task> task_;  ///< Last, since it uses the rest.
};

}  // namespace stream
