#include "sinks/hook/target.h"

#include "sinks/slack/slack.h"
#include "sinks/webhook/webhook.h"

namespace sinks::hook {

base::Result<std::unique_ptr<Target>> make_target(const HookOptions& options) {
  if (const auto* settings = std::get_if<WebhookTarget>(&options.target)) return webhook::make_target(*settings);
  return slack::make_target(std::get<SlackTarget>(options.target));
}

}  // namespace sinks::hook
