#include "connectors/lag_meter.h"

#include <algorithm>
#include <utility>

namespace connectors {
namespace {

/// The stream takes a moment to tell that it has passed WAL which holds nothing for us.
constexpr base::Seconds kPassingTime{1};

}  // namespace

void LagMeter::sample(schemas::Lsn end, int64_t clock_ms, base::Instant now) {
  clocks_ = {clock_ms, now};
  if (unread_.empty() || end > unread_.back().end) unread_.push_back({end, now});
}

void LagMeter::seal(uint64_t spans, base::Instant now) {
  unwritten_.push_back({spans, std::exchange(unsealed_commit_ms_, std::nullopt), now});
}

void LagMeter::advance(schemas::Lsn reached, uint64_t durable_spans) {
  reached_ = reached;
  for (; !unread_.empty() && unread_.front().end <= reached; unread_.pop_front()) has_passed_a_sample_ = true;
  while (!unwritten_.empty() && unwritten_.front().number <= durable_spans) unwritten_.pop_front();
}

std::optional<int64_t> LagMeter::oldest_unwritten_commit_ms() const {
  const auto span = std::ranges::find_if(unwritten_, [](const Span& each) { return each.first_commit_ms.has_value(); });
  return span == unwritten_.end() ? unsealed_commit_ms_ : span->first_commit_ms;
}

std::optional<double> LagMeter::seconds(base::Instant now) const {
  if (!clocks_) return std::nullopt;
  const auto millis_since = [now](base::Instant then) { return std::chrono::floor<base::Millis>(now - then).count(); };
  const auto to_seconds = [](int64_t millis) { return static_cast<double>(std::max<int64_t>(millis, 0)) / 1000; };
  const int64_t clock_ms = clocks_->first + millis_since(clocks_->second);
  if (const auto oldest = oldest_unwritten_commit_ms()) return to_seconds(clock_ms - *oldest);
  if (!has_passed_a_sample_) {
    return last_commit_ms_ ? std::optional(to_seconds(clock_ms - *last_commit_ms_)) : std::nullopt;
  }
  if (unread_.empty() || now - unread_.front().taken_at < kPassingTime) return 0;
  return to_seconds(millis_since(unread_.front().taken_at));
}

std::optional<base::Instant> LagMeter::unread_since() const {
  return unread_.empty() ? std::nullopt : std::optional(unread_.front().taken_at);
}

uint64_t LagMeter::unread_bytes() const {
  return unread_.empty() ? 0 : unread_.back().end.value - std::min(reached_, unread_.back().end).value;
}

std::optional<base::Instant> LagMeter::unwritten_since() const {
  return unwritten_.empty() ? std::nullopt : std::optional(unwritten_.front().sealed_at);
}

}  // namespace connectors
