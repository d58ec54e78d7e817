#pragma once

#include "sinks/hook/setback.h"

namespace sinks::hook {

/// Decides when an endpoint may get another request. It does no I/O.
///
/// The endpoint counts as down once several events in a row have failed their first attempt. Retries do not count,
/// since an event that keeps failing says more about itself than about the endpoint. While it is down it gets one
/// request at a time, slowing to one a second, and any success opens it again.
class Gate {
 public:
  /// A `spacing` other than zero is the least time between two starts, and allows only one request at a time.
  Gate(int concurrency, base::Millis spacing);

  /// The earliest time for the next request. Nothing while a request has to end first.
  [[nodiscard]] std::optional<base::Instant> opens_at() const;
  [[nodiscard]] bool endpoint_down() const;
  [[nodiscard]] int concurrency() const { return concurrency_; }

  /// Each start is followed by one of the three others.
  void started(base::Instant now);
  void succeeded();
  void failed(const Setback& setback, bool first_attempt, base::Instant now);
  void cancelled() { --running_; }

 private:
  int concurrency_;
  base::Millis spacing_;
  int running_ = 0;
  int64_t first_failures_ = 0;  ///< Since the last success, as is the next.
  int64_t failed_probes_ = 0;
  base::Instant closed_until_;
  base::Instant next_probe_;
};

}  // namespace sinks::hook
