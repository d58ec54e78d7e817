#include "sinks/hook/courier.h"

#include <algorithm>

namespace sinks::hook {
namespace {

/// Well inside the five minutes that a group gives its members to rejoin.
constexpr base::Seconds kHandoverPatience{60};
constexpr base::Seconds kStopPatience{2};

}  // namespace

Courier::Courier(const HookOptions& options, const Target& target, std::unique_ptr<base::HttpClient> http,
                 std::optional<DeadLetters> dead_letters, OnFinished on_finished)
    : target_(target),
      http_(std::move(http)),
      dead_letters_(std::move(dead_letters)),
      on_finished_(std::move(on_finished)),
      outbox_(Gate(options.concurrency, target.spacing()), options.dead_letter_after, std::random_device()()) {}

base::Result<> Courier::advance() {
  WT_ASSIGN(auto replies, http_->advance());
  for (auto& [ticket, reply] : replies) {
    const std::string reason = target_.reason(reply);
    if (std::optional<Setback> setback = setback_of(std::move(reply), reason)) {
      outbox_.failed(ticket, *std::move(setback), base::now());
    } else {
      on_finished_(outbox_.succeeded(ticket), true);
    }
  }
  if (broken_) return base::Failure(*broken_);
  // One at a time, since each waits for the disk while replies come in.
  if (const std::optional<Casualty> casualty = outbox_.take_overdue(base::now())) {
    if (const base::Result<> written = dead_letters_->write(*casualty); !written) {
      return base::Failure(broken_.emplace(written.error()));
    }
    on_finished_(casualty->delivery, false);
  }
  while (const std::optional<Outbox::Attempt> attempt = outbox_.next(base::now())) {
    const Delivery& delivery = *attempt->delivery;
    const auto started =
        http_->start(attempt->ticket, target_.request(delivery.id, delivery.body, base::unix_ms() / 1000));
    if (!started) outbox_.failed(attempt->ticket, {started.error()}, base::now());
  }
  return {};
}

base::Result<> Courier::wait(base::Instant until, int also) {
  const auto left = std::min(until, outbox_.wake_at().value_or(until)) - base::now();
  return http_->wait(std::max(std::chrono::ceil<base::Millis>(left), base::Millis(0)), also);
}

base::Result<> Courier::withdraw(std::span<const base::kafka::TopicPartition> partitions, const std::stop_token& stop) {
  outbox_.withdraw(partitions);
  base::Result<> waited = await_stragglers(stop);
  while (!outbox_.stragglers().empty()) {
    const Outbox::Ticket ticket = *outbox_.stragglers().begin();
    http_->cancel(ticket);
    outbox_.cancelled(ticket);
  }
  return waited;
}

base::Result<> Courier::await_stragglers(const std::stop_token& stop) {
  base::Instant deadline = base::now() + kHandoverPatience;
  while (!outbox_.stragglers().empty() && base::now() < deadline) {
    if (stop.stop_requested()) deadline = std::min(deadline, base::now() + kStopPatience);
    WT_TRY(wait(deadline));
    WT_TRY(advance());
  }
  return {};
}

}  // namespace sinks::hook
