#pragma once

#include <functional>

#include "base/files/temp_dir.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/interop/peers.h"

/// What the tests of stream processors and transactional clients share.
namespace interop {

constexpr base::Seconds kJobTimeout{240};

/// A program that runs until it is killed, as it is on destruction.
class Job {
 public:
  explicit Job(const Words& command, const Words& environment = {});
  /// Prints the end of its output and errors if the test has failed, or WALTIDE_LOG is set.
  ~Job();

  /// The whole lines that it has printed.
  [[nodiscard]] Words lines() const;
  /// How many of them are `line`.
  [[nodiscard]] size_t count(const std::string& line) const;
  void signal(int number) { process_.signal(number); }
  /// Nothing if it still runs after `timeout`.
  std::optional<int> wait(base::Millis timeout) { return process_.wait(timeout); }
  /// Throws if it ends, or kJobTimeout passes, before `condition` holds.
  void await(const std::string& what, const std::function<bool()>& condition);

 private:
  std::string program_;
  base::TempDir folder_;
  base::Process process_;
};

/// Kills each node in turn, and so every leader and coordinator. `await_progress` is called while the node is down, and
/// again once `restart` has brought it back in sync.
void kill_each_node(rig::LocalCluster& cluster, const std::function<void()>& restart,
                    const std::function<void()>& await_progress);

}  // namespace interop
