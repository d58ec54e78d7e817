#include "sinks/hook/gate.h"

#include <algorithm>

namespace sinks::hook {
namespace {

constexpr int64_t kFailuresOfADownEndpoint = 5;
constexpr base::Seconds kLongestProbePause{1};

}  // namespace

Gate::Gate(int concurrency, base::Millis spacing)
    : concurrency_(spacing == base::Millis(0) ? concurrency : 1), spacing_(spacing) {}

bool Gate::endpoint_down() const { return first_failures_ >= kFailuresOfADownEndpoint; }

std::optional<base::Instant> Gate::opens_at() const {
  if (running_ >= (endpoint_down() ? 1 : concurrency_)) return std::nullopt;
  return endpoint_down() ? std::max(closed_until_, next_probe_) : closed_until_;
}

void Gate::started(base::Instant now) {
  ++running_;
  closed_until_ = now + spacing_;
}

void Gate::succeeded() {
  --running_;
  first_failures_ = 0;
  failed_probes_ = 0;
}

void Gate::failed(const Setback& setback, bool first_attempt, base::Instant now) {
  --running_;
  if (first_attempt) ++first_failures_;
  if (setback.whole_endpoint) closed_until_ = std::max(closed_until_, now + setback.wait);
  if (endpoint_down() && running_ == 0) next_probe_ = now + backoff(++failed_probes_, kLongestProbePause, 0);
}

}  // namespace sinks::hook
