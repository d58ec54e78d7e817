#include "sinks/hook/render/target.h"

#include "base/text/encoding.h"
#include "sinks/slack/slack.h"
#include "sinks/webhook/webhook.h"

namespace sinks::hook {

base::Result<std::unique_ptr<Target>> make_target(const HookOptions& options) {
  return std::holds_alternative<WebhookTarget>(options.target) ? webhook::make_target(options)
                                                               : slack::make_target(options);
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
  target.restrain(policy);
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
