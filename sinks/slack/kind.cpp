#include "sinks/slack/kind.h"

#include "base/config/json_schema.h"
#include "sinks/hook/kind/keys.h"
#include "sinks/slack/slack.h"

namespace sinks::slack {
namespace {

class SlackKind final : public hook::HookKind {
 public:
  [[nodiscard]] std::string_view name() const override { return "slack"; }
  [[nodiscard]] std::string_view title() const override { return "Slack"; }
  [[nodiscard]] std::string target_description() const override { return "The URL of an incoming webhook of Slack."; }

  [[nodiscard]] base::Json target_keys() const override {
    return base::json_schema::properties({
        {"url", "The incoming webhook.", base::json_schema::text()},
        {"text", "A template. The default is a summary of the change.", base::json_schema::text()},
    });
  }

  /// Whoever has the URL can post to the channel.
  [[nodiscard]] std::vector<SecretKey> secret_keys() const override { return {{"slack"}, {"slack.url"}}; }

  base::Result<hook::TargetSettings> read_target(const base::Setting& target, std::string url) const override {
    WT_ASSIGN(auto text, hook::read_optional<rules::Template>(target["text"]));
    return hook::TargetSettings(SlackTarget{std::move(url), std::move(text)});
  }
};

}  // namespace

const Kind& kind() {
  static const SlackKind kKind;
  return kKind;
}

}  // namespace sinks::slack
