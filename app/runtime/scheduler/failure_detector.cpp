#include "app/runtime/scheduler/failure_detector.h"

namespace app {

std::optional<FailureDetector::Liveness> FailureDetector::evaluate(base::Instant now, const Nodes& fenced) {
  if (!last_evaluated_at_ || now - *last_evaluated_at_ > kMaxReportGap) connected_since_ = now;
  last_evaluated_at_ = now;
  if (now - connected_since_ < kFencedSessionTimeout) return std::nullopt;
  Liveness liveness;
  for (const auto& [node, heard] : heard_) {
    const base::Millis timeout = fenced.contains(node) ? kFencedSessionTimeout : kSessionTimeout;
    if (heard && now - *heard < timeout) {
      liveness.present.insert(node);
    } else if (now - connected_since_ < timeout) {
      liveness.doubtful.insert(node);
    }
  }
  return liveness;
}

}  // namespace app
