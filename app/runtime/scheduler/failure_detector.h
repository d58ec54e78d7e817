#pragma once

#include <map>
#include <optional>

#include "app/runtime/scheduler/placement.h"
#include "base/clock.h"

namespace app {

/// Decides which workers are alive, using their reports as heartbeats. Missed heartbeats count only while this node
/// keeps reading back its own reports. So neither a freeze of this node nor an outage of the topic makes the others
/// look dead.
class FailureDetector {
 public:
  static constexpr base::Millis kSessionTimeout{4000};
  /// The shorter timeout for a node whose broker the controller has fenced.
  static constexpr base::Millis kFencedSessionTimeout{2000};
  /// A longer gap between two of this node's own reports means that it was disconnected or frozen.
  static constexpr base::Millis kMaxReportGap{2500};

  /// Registers a node whose last report was written before this node began to read the topic.
  void add_known_node(int32_t node) { heard_.try_emplace(node); }
  void heard(int32_t node, base::Instant now) { heard_[node] = now; }
  void left(int32_t node) { heard_.erase(node); }

  struct Liveness {
    Nodes present;
    Nodes doubtful;
  };
  /// Call after reading back one of this node's own reports, since all earlier reports have then been read. Returns
  /// nothing until the other nodes have had time to report. A node is `doubtful` if it is silent, but this node has not
  /// been connected for a whole timeout.
  std::optional<Liveness> evaluate(base::Instant now, const Nodes& fenced);

 private:
  std::map<int32_t, std::optional<base::Instant>> heard_;
  std::optional<base::Instant> last_evaluated_at_;
  base::Instant connected_since_;
};

}  // namespace app
