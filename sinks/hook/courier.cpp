#include "sinks/hook/courier.h"

#include <algorithm>

namespace sinks::hook {
namespace {

/// Well inside the five minutes that a group gives its members to rejoin.
constexpr base::Seconds kHandoverPatience{60};
constexpr base::Seconds kStopPatience{2};
/// Replies wait while these go to the disk.
constexpr size_t kDeadLettersAtOnce = 256;

}  // namespace

base::Result<> Courier::advance() {
  WT_TRY(take_replies());
  WT_TRY(bury_overdue());
  bool any = false;
  while (const std::optional<Outbox::Attempt> attempt = outbox_.next(base::now())) {
    any = true;
    const auto started = http_->start(attempt->ticket, target_.request(attempt->deliveries, base::unix_ms() / 1000));
    if (!started) outbox_.failed(attempt->ticket, {started.error()}, base::now());
  }
  // A request that lingered unsent could outlast this worker's right to send it.
  return any ? take_replies() : base::Result<>();
}

base::Result<> Courier::take_replies() {
  WT_ASSIGN(auto replies, http_->advance());
  for (auto& [ticket, reply] : replies) {
    const std::string reason = target_.reason(reply);
    const bool denied = target_.denies_success(reply);
    if (std::optional<Setback> setback = setback_of(std::move(reply), reason, target_.url_varies(), denied)) {
      outbox_.failed(ticket, *std::move(setback), base::now());
      continue;
    }
    for (const Delivery& delivery : outbox_.succeeded(ticket, base::now())) on_finished_(delivery, true);
  }
  return {};
}

base::Result<> Courier::bury_overdue() {
  std::vector<Casualty> casualties;
  while (casualties.size() < kDeadLettersAtOnce) {
    std::optional<Casualty> casualty = outbox_.take_overdue(base::now());
    if (!casualty) break;
    casualties.push_back(*std::move(casualty));
  }
  if (!casualties.empty()) WT_TRY(dead_letters_.write(casualties));
  for (const Casualty& casualty : casualties) on_finished_(casualty.delivery, false);
  return {};
}

base::Result<> Courier::wait(base::Instant until, int also) {
  const auto left = std::min(until, outbox_.wake_at().value_or(until)) - base::now();
  return http_->wait(std::max(std::chrono::ceil<base::Millis>(left), base::Millis(0)), also);
}

base::Result<> Courier::withdraw(const std::stop_token& stop) {
  outbox_.withdraw();
  base::Result<> waited = await_stragglers(stop);
  while (const auto request = outbox_.oldest_request()) {
    http_->cancel(request->first);
    outbox_.cancelled(request->first);
  }
  return waited;
}

base::Result<> Courier::await_stragglers(const std::stop_token& stop) {
  base::Instant deadline = base::now() + kHandoverPatience;
  while (outbox_.oldest_request() && base::now() < deadline) {
    if (stop.stop_requested()) deadline = std::min(deadline, base::now() + kStopPatience);
    WT_TRY(wait(deadline));
    WT_TRY(take_replies());
  }
  return {};
}

}  // namespace sinks::hook
