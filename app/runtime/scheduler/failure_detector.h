#pragma once

#include <map>
#include <optional>

#include "app/runtime/scheduler/placement.h"
#include "base/clock.h"

namespace app {

/// Tells from the workers' reports which of them are alive. Silence counts only while this node's own reports keep
/// coming back to it, so neither a freeze of this node nor an outage of the topic makes the others look dead.
class FailureDetector {
 public:
  static constexpr base::Millis kSessionTimeout{4000};
  /// With a node whose broker the controller has given up as well.
  static constexpr base::Millis kFencedSessionTimeout{2000};
  /// A longer time between two of our own reports means that we were out of touch.
  static constexpr base::Millis kMaxReportGap{2500};

  /// The topic holds a report that the node wrote before we came.
  void add_known_node(int32_t node) { heard_.try_emplace(node); }
  void heard(int32_t node, base::Instant now) { heard_[node] = now; }
  void left(int32_t node) { heard_.erase(node); }

  struct Liveness {
    Nodes present;
    Nodes doubtful;
  };
  /// To be called when a report of our own has come back, and so all before it have been read. Nothing until the others
  /// have had time to report.
  std::optional<Liveness> evaluate(base::Instant now, const Nodes& fenced);

 private:
  std::map<int32_t, std::optional<base::Instant>> heard_;
  std::optional<base::Instant> last_evaluated_at_;
  base::Instant connected_since_;
};

}  // namespace app
