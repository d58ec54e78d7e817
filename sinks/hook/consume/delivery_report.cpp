#include "sinks/hook/consume/delivery_report.h"

#include "base/text/text.h"
#include "base/text/time_text.h"
#include "sinks/hook/deliver/delay_text.h"
#include "sinks/hook/state/dead_letters.h"
#include "sinks/latency_histogram.h"

namespace sinks::hook {
namespace {

using base::Instant;

/// A failure usually recurs soon after a restart, so the sink reports itself healthy only after this long.
constexpr base::Seconds kRecoveryGracePeriod{2};
constexpr base::Seconds kSlowRequest{7};
constexpr base::Millis kRequestReportInterval{500};
constexpr size_t kShownReplyBytes = 300;

}  // namespace

DeliveryReport::DeliveryReport(std::string name, const HookOptions& options, const Target& target,
                               const DeliveryQueue& queue, RequestMeter& meter, base::StatusBoard& board)
    : name_(std::move(name)),
      options_(options),
      target_(target),
      queue_(queue),
      meter_(meter),
      board_(board),
      follows_failure_(board.snapshot().state == base::WorkerState::kFailed) {}

void DeliveryReport::replied(std::chrono::microseconds elapsed, bool has_failed) {
  meter_.add_request(elapsed, has_failed, base::now());
  record_request_time(name_, std::chrono::duration<double, std::milli>(elapsed).count(), has_failed);
}

void DeliveryReport::accepted(const Delivery& delivery, size_t events) {
  board_.add_events(events);
  if (delivery.commit_ms) record_delivery_latency(name_, *delivery.commit_ms, events);
}

void DeliveryReport::clear() {
  board_.update_details<HookStatus>([](HookStatus& status) {
    status.next_attempt.reset();
    status.reply.reset();
  });
  board_.set_delays({});
}

std::optional<base::Error> DeliveryReport::delivery_error(Instant now) const {
  if (const base::Error* error = queue_.error()) return *error;
  const auto oldest = queue_.oldest_request();
  if (!oldest || now - oldest->second < kSlowRequest) return std::nullopt;
  return base::transient("the endpoint is slow: a request has had no whole reply for over {} s", kSlowRequest.count())
      .fix("have the service answer at once, and do its work afterwards")
      .error();
}

void DeliveryReport::update_requests(Instant now) {
  meter_.wait_for(queue_.bottleneck(now), now);
  if (now < next_request_report_) return;
  next_request_report_ = now + kRequestReportInterval;
  const std::optional<RequestTimes> times = meter_.times(now);
  std::optional<std::string> reply;
  if (const FailedAttempt* failure = queue_.failure(); failure != nullptr && !failure->reply.body.empty())
    reply = base::abbreviate(sanitized_reply(failure->reply.body, target_.secrets()), kShownReplyBytes);
  board_.update_details<HookStatus>([&](HookStatus& status) {
    status.requests = times;
    status.reply = std::move(reply);
  });
  const auto delay = explain(meter_.bottleneck(), times, queue_.policy(), options_.rate_limit.has_value());
  board_.set_delays(delay ? std::vector{*delay} : std::vector<base::Error>());
}

void DeliveryReport::update(Instant now, bool is_ready, const std::optional<base::Error>& error) {
  update_requests(now);
  if (!ready_since_ && is_ready) ready_since_ = now;
  const std::optional<base::Error> failing = delivery_error(now);
  std::optional<Instant> attempt = failing ? queue_.next_attempt_at() : std::nullopt;
  if (const auto oldest = queue_.oldest_request(); failing && !attempt && oldest)
    attempt = oldest->second + options_.timeout;
  if (std::exchange(shown_attempt_, attempt) != attempt) {
    const auto wait = std::chrono::ceil<base::Millis>(std::max(attempt.value_or(now), now) - now);
    board_.update_details<HookStatus>([&](HookStatus& status) {
      status.next_attempt = attempt ? std::optional(base::time_text(base::unix_ms() + wait.count())) : std::nullopt;
    });
  }
  if (error || failing) return board_.set_error(error ? *error : *failing);
  if (!ready_since_ || (follows_failure_ && now < *ready_since_ + kRecoveryGracePeriod)) return;
  board_.set_state(base::WorkerState::kStreaming);
}

}  // namespace sinks::hook
