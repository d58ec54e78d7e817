#include "sinks/webhook/kind.h"

#include "base/config/json_schema.h"
#include "sinks/hook/kind/keys.h"
#include "sinks/webhook/webhook.h"

namespace sinks::webhook {
namespace {

class WebhookKind final : public hook::HookKind {
 public:
  [[nodiscard]] std::string_view name() const override { return "webhook"; }
  [[nodiscard]] std::string target_description() const override { return "A URL to send each event to."; }

  [[nodiscard]] base::Json target_keys() const override {
    namespace json_schema = base::json_schema;
    return json_schema::properties({
        {"url", "A template of an http or https URL.", json_schema::text()},
        {"secret", "Signs requests. Give two while you replace one.",
         json_schema::one_or_many(json_schema::text(), true)},
        {"headers", "Extra headers, whose values are templates.", json_schema::map_of(json_schema::text())},
        {"method", "POST, PUT, PATCH or DELETE, or a template that gives one of them.", json_schema::text()},
        {"body", "A JSON template. The default is the event.", json_schema::text()},
    });
  }

  [[nodiscard]] std::vector<SecretKey> secret_keys() const override {
    using enum SecretKey::Form;
    return {{"webhook", kHttpUrl},
            {"webhook.url", kHttpUrl},
            {"webhook.secret", kSecret},
            {"webhook.headers.*", kHttpHeader}};
  }

  base::Result<hook::TargetSettings> read_target(const base::Setting& webhook, std::string url) const override {
    WebhookTarget target{std::move(url)};
    if (webhook["secret"].present()) {
      WT_ASSIGN(const std::vector<base::Setting> secrets, webhook["secret"].items());
      for (const base::Setting& secret : secrets) {
        WT_ASSIGN(target.secrets.emplace_back(), secret.text());
      }
    }
    WT_ASSIGN(const std::vector<base::Setting> headers, webhook["headers"].entries());
    for (const base::Setting& header : headers) {
      WT_ASSIGN(target.headers[header.key()], header.text());
    }
    if (webhook["method"].present()) {
      WT_ASSIGN(target.method, webhook["method"].text());
    }
    WT_ASSIGN(target.body, hook::read_optional<rules::Template>(webhook["body"]));
    return hook::TargetSettings(std::move(target));
  }
};

}  // namespace

const Kind& kind() {
  static const WebhookKind kKind;
  return kKind;
}

}  // namespace sinks::webhook
