#include "sinks/hook/deliver/delay_text.h"

#include "base/text/duration_text.h"

namespace sinks::hook {
namespace {

std::string reply_time_text(const std::optional<RequestTimes>& times) {
  if (!times) return "no request has ended in the last minute";
  return fmt::format("a request takes {} (median), and the slowest 1% take {} or more",
                     base::duration_text(times->median_seconds), base::duration_text(times->p99_seconds));
}

std::string_view batch_advice(const Policy& policy) {
  return policy.batching.is_settable ? ", or send events in a `batch`" : "";
}

base::Failure rate_limited(const Policy& policy, bool has_rate_limit) {
  const double spacing = std::chrono::duration<double>(policy.pacing.spacing).count();
  const std::string pace = spacing >= 1 ? "one request every " + base::duration_text(spacing)
                                        : fmt::format("{:.0f} requests a second", 1 / spacing);
  if (has_rate_limit && !policy.pacing.shared_next_start)
    return base::transient("`rate_limit` holds it to {}", pace).fix("raise `rate_limit`{}", batch_advice(policy));
  return base::transient("its endpoint's rate limit holds it to {}", pace)
      .fix("send fewer events, with `where` or a `cooldown`");
}

}  // namespace

std::optional<base::Error> explain(Bottleneck bottleneck, const std::optional<RequestTimes>& times,
                                   const Policy& policy, bool has_rate_limit) {
  switch (bottleneck) {
    case Bottleneck::kNone:
      break;
    case Bottleneck::kReplies:
      return base::transient(
                 "it waits for its endpoint, with up to {} at once: {}",
                 policy.pacing.concurrency == 1 ? "1 request" : fmt::format("{} requests", policy.pacing.concurrency),
                 reply_time_text(times))
          .fix("make the service answer sooner, {}raise `concurrency`{}", policy.batching.is_settable ? "" : "or ",
               batch_advice(policy))
          .error();
    case Bottleneck::kKeyOrder:
      return base::transient(
                 "it waits for its endpoint, and its events are for a few keys, whose requests go one "
                 "after another: {}",
                 reply_time_text(times))
          .fix("make the service answer sooner{}", batch_advice(policy))
          .error();
    case Bottleneck::kRateLimit:
      return rate_limited(policy, has_rate_limit).error();
    case Bottleneck::kBatchWait:
      return base::transient("it waits up to {} for a batch to fill",
                             base::duration_text(std::chrono::duration<double>(policy.batching.wait).count()))
          .fix("lower the `wait` of its `batch`")
          .error();
    case Bottleneck::kBackoff:
      return base::transient("it waits to repeat requests that have failed").error();
  }
  return std::nullopt;
}

}  // namespace sinks::hook
