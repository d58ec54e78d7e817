#include "sinks/hook/deliver/sender.h"

#include <algorithm>

namespace sinks::hook {
namespace {

/// Well inside the five minutes that a group gives its members to rejoin.
constexpr base::Seconds kRebalanceDrainTimeout{60};
constexpr base::Seconds kStopDrainTimeout{2};
/// Limits one write, because no replies are handled during it.
constexpr size_t kDeadLettersAtOnce = 256;

}  // namespace

base::Result<> Sender::advance() {
  WT_TRY(take_replies());
  WT_TRY(dead_letter_overdue());
  bool any = false;
  while (const std::optional<DeliveryQueue::Attempt> attempt = delivery_queue_.next(base::now())) {
    any = true;
    base::HttpRequest request = target_.request(attempt->deliveries, base::unix_ms() / 1000);
    for (const std::string& recipient : attempt->reached) {
      if (request.mail) std::erase(request.mail->recipients, recipient);
    }
    const auto started = http_->start(attempt->id, std::move(request));
    if (!started) delivery_queue_.failed(attempt->id, {started.error()}, base::now());
  }
  // Send at once: a request left unsent could go out after this worker has lost its partition.
  return any ? take_replies() : base::Result<>();
}

base::Result<> Sender::take_replies() {
  WT_ASSIGN(auto replies, http_->advance());
  for (auto& [id, reply] : replies) {
    const std::chrono::microseconds elapsed = reply.elapsed;
    std::optional<FailedAttempt> failed_attempt = target_.failure_of(std::move(reply));
    on_reply_(elapsed, failed_attempt.has_value());
    if (failed_attempt) {
      delivery_queue_.failed(id, *std::move(failed_attempt), base::now());
      continue;
    }
    for (const Delivery& delivery : delivery_queue_.succeeded(id, base::now())) on_finished_(delivery, true);
  }
  return {};
}

base::Result<> Sender::dead_letter_overdue() {
  std::vector<AbandonedDelivery> abandoned_deliveries;
  while (abandoned_deliveries.size() < kDeadLettersAtOnce) {
    std::optional<AbandonedDelivery> abandoned = delivery_queue_.take_overdue(base::now());
    if (!abandoned) break;
    abandoned_deliveries.push_back(*std::move(abandoned));
  }
  if (!abandoned_deliveries.empty()) WT_TRY(dead_letters_.write(abandoned_deliveries));
  for (const AbandonedDelivery& abandoned : abandoned_deliveries) on_finished_(abandoned.delivery, false);
  return {};
}

base::Wait Sender::next_wait(base::Instant until) const {
  return http_->next_wait(std::min(until, delivery_queue_.wake_at().value_or(until)));
}

base::Result<> Sender::withdraw(const std::stop_token& stop) {
  delivery_queue_.withdraw();
  base::Result<> waited = await_in_flight(stop);
  while (const auto request = delivery_queue_.oldest_request()) {
    http_->cancel(request->first);
    delivery_queue_.cancelled(request->first);
  }
  return waited;
}

base::Result<> Sender::await_in_flight(const std::stop_token& stop) {
  const std::stop_callback wake_on_stop(stop, [this] { http_->wake(); });
  base::Instant deadline = base::now() + kRebalanceDrainTimeout;
  while (delivery_queue_.oldest_request() && base::now() < deadline) {
    if (stop.stop_requested()) deadline = std::min(deadline, base::now() + kStopDrainTimeout);
    WT_TRY(http_->wait(deadline));
    WT_TRY(take_replies());
  }
  return {};
}

}  // namespace sinks::hook
