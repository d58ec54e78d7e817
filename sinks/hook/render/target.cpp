#include "sinks/hook/render/target.h"

#include "base/text/encoding.h"

namespace sinks::hook {

std::optional<FailedAttempt> Target::failure_of(base::HttpReply reply) const {
  const std::string said = reason(reply);
  const bool is_denied = body_reports_failure(reply);
  return failed_attempt_of(std::move(reply), said, url_varies(), is_denied);
}

base::Result<std::unique_ptr<Target>> make_target(const HookOptions& options) {
  const TargetSettings& target = options.target;
  if (target.make_target_ == nullptr) return base::bad_usage("the hook has no target");
  return target.make_target_(target.settings_, options);
}

Policy policy_of(const HookOptions& options, const Target& target) {
  Policy policy{
      .pacing = {options.concurrency}, .max_backoff = options.max_backoff, .give_up_after = options.dead_letter_after};
  if (options.rate_limit) {
    policy.pacing.spacing =
        std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(1 / *options.rate_limit));
  }
  if (options.batch)
    policy.batching = {.events = static_cast<size_t>(options.batch->size), .wait = options.batch->wait};
  target.apply_limits(policy);
  return policy;
}

std::string request_id(std::span<const Delivery* const> deliveries) {
  constexpr size_t kHashBytes = 16;
  if (deliveries.size() == 1) return deliveries[0]->id;
  std::string ids;
  for (const Delivery* delivery : deliveries) ids.append(delivery->id).append("\n");
  std::string id = "batch-";
  base::append_hex(id, base::sha256(ids).substr(0, kHashBytes));
  return id;
}

}  // namespace sinks::hook
