#pragma once

#include <mutex>
#include <thread>

#include "base/tasks/worker.h"
#include "stream/rdkafka/group.h"

namespace stream {

/// The right to be the one active member of a group for a source. It goes to the member that is assigned the one
/// partition of the source's marks topic. The group is polled on a thread of its own, so a busy holder stays a member.
/// A frozen holder can lose the lease without knowing, so whatever it writes needs fencing as well. For one thread.
class GroupLease {
 public:
  GroupLease(Cluster cluster, std::string group, std::string source);
  ~GroupLease() { leave(); }

  /// Joins the group if need be, and waits for the lease, showing that on `board` if it takes long. False if stopped.
  base::Result<bool> take(const std::stop_token& stop, base::StatusBoard& board);

  /// Fails once the membership is broken. take() then joins again.
  [[nodiscard]] base::Result<bool> is_held() const;

  /// Has the offsets committed to the group in the background. They inform others, and nothing depends on them.
  void report(const Offsets& offsets);

  void leave();

 private:
  base::Result<> join();
  void serve(const std::stop_token& stop);
  void commit_reports();

  Cluster cluster_;
  const std::string group_name_;
  const std::string source_;

  mutable std::mutex mutex_;
  bool held_ = false;
  std::optional<base::Error> error_;
  Commits reports_;
  std::unique_ptr<Group> group_;
  std::jthread thread_;
};

}  // namespace stream
