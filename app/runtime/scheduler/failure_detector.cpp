#include "app/runtime/scheduler/failure_detector.h"

namespace app {

std::optional<FailureDetector::Liveness> FailureDetector::call(base::Instant now, const Nodes& fenced) {
  if (!last_call_ || now - *last_call_ > kBreak) in_touch_since_ = now;
  last_call_ = now;
  if (now - in_touch_since_ < kShortPatience) return std::nullopt;
  Liveness call;
  for (const auto& [node, heard] : heard_) {
    const base::Millis patience = fenced.contains(node) ? kShortPatience : kPatience;
    if (heard && now - *heard < patience) {
      call.present.insert(node);
    } else if (now - in_touch_since_ < patience) {
      call.doubtful.insert(node);
    }
  }
  return call;
}

}  // namespace app
