#pragma once

#include "base/tasks/worker_status.h"
#include "sinks/hook/deliver/delivery_queue.h"
#include "sinks/hook/render/target.h"

namespace sinks::hook {

/// Keeps a worker's status true to what its requests do, for one session. For one thread.
class DeliveryReport {
 public:
  /// Each must outlive it. `name` is the sink's full name.
  DeliveryReport(std::string name, const HookOptions& options, const Target& target, const DeliveryQueue& queue,
                 RequestMeter& meter, base::StatusBoard& board);

  void replied(std::chrono::microseconds elapsed, bool has_failed);
  void accepted(const Delivery& delivery, size_t events);

  /// The worker `is_ready` once it knows its share of the work. `error` goes before any of its requests.
  void update(base::Instant now, bool is_ready, const std::optional<base::Error>& error);
  /// The session has ended.
  void clear();

 private:
  [[nodiscard]] std::optional<base::Error> delivery_error(base::Instant now) const;
  void update_requests(base::Instant now);

  const std::string name_;
  const HookOptions& options_;
  const Target& target_;
  const DeliveryQueue& queue_;
  RequestMeter& meter_;
  base::StatusBoard& board_;
  const bool follows_failure_;
  std::optional<base::Instant> ready_since_;
  std::optional<base::Instant> shown_attempt_;
  base::Instant next_request_report_;
};

}  // namespace sinks::hook
