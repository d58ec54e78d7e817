#include "app/runtime/scheduler/failure_detector.h"

#include <algorithm>

namespace app {

std::optional<FailureDetector::Liveness> FailureDetector::evaluate(base::Instant now, const Nodes& fenced) {
  if (!last_evaluated_at_ || now - *last_evaluated_at_ > kMaxReportGap) connected_since_ = now;
  last_evaluated_at_ = now;
  // The controller's word needs no second wait, which would only prolong the outage that the node's death has caused.
  const auto is_confirmed_dead = [&](const auto& entry) {
    return fenced.contains(entry.first) && entry.second && now - *entry.second >= kFencedSessionTimeout;
  };
  if (now - connected_since_ < kFencedSessionTimeout && std::ranges::none_of(heard_, is_confirmed_dead))
    return std::nullopt;
  Liveness liveness;
  for (const auto& [node, heard] : heard_) {
    const base::Millis timeout = fenced.contains(node) ? kFencedSessionTimeout : kSessionTimeout;
    if (heard && now - *heard < timeout) {
      liveness.present.insert(node);
    } else if (now - connected_since_ < timeout && !is_confirmed_dead(std::pair(node, heard))) {
      liveness.doubtful.insert(node);
    }
  }
  return liveness;
}

}  // namespace app
