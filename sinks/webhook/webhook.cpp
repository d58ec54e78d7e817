#include "sinks/webhook/webhook.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sinks/webhook/signature.h"

namespace sinks::webhook {
namespace {

constexpr std::array kMethods = {"POST", "PUT", "PATCH", "DELETE"};
constexpr std::array kReservedHeaders = {"webhook-id", "webhook-timestamp", "webhook-signature", "content-length",
                                         "transfer-encoding"};

base::Result<> check_header(const std::string& name, const std::string& value) {
  // A bad name is not repeated, since it is often a whole header with its token.
  if (!base::is_header_name(name)) {
    return base::bad_usage("a header's name is not valid").fix("use letters, digits and hyphens, with no colon");
  }
  if (std::ranges::count(kReservedHeaders, base::to_lower(name)) > 0) {
    return base::bad_usage("Waltide sets header {} itself", name).fix("remove it");
  }
  if (!base::is_header_value(value)) {
    return base::bad_usage("header {} holds a line break or a control character", name).fix("put it on one line");
  }
  return {};
}

class Webhook final : public hook::Target {
 public:
  Webhook(WebhookTarget settings, Signer signer) : settings_(std::move(settings)), signer_(std::move(signer)) {}

  base::Result<std::string> body(const hook::Notice& notice) const override {
    if (notice.message == nullptr) return std::string(notice.event);
    return notice.message->render_json(notice.change);
  }

  [[nodiscard]] base::HttpRequest request(const std::string& id, const std::string& body,
                                          int64_t unix_seconds) const override {
    base::HttpRequest request{
        settings_.method, settings_.url, {settings_.headers.begin(), settings_.headers.end()}, body};
    if (!has_header("content-type")) request.headers.emplace_back("Content-Type", "application/json");
    if (!has_header("user-agent")) request.headers.emplace_back("User-Agent", "Waltide");
    request.headers.emplace_back("webhook-id", id);
    request.headers.emplace_back("webhook-timestamp", std::to_string(unix_seconds));
    if (!settings_.secrets.empty())
      request.headers.emplace_back("webhook-signature", signer_.sign(id, unix_seconds, body));
    return request;
  }

  [[nodiscard]] base::Millis spacing() const override { return {}; }

  /// A service's error page can hold anything.
  [[nodiscard]] std::string reason(const base::HttpReply& /*reply*/) const override { return {}; }

  [[nodiscard]] std::vector<std::string> secrets() const override {
    std::vector<std::string> all = settings_.secrets;
    all.push_back(settings_.url);
    for (const auto& [name, value] : settings_.headers) all.push_back(value);
    return all;
  }

 private:
  [[nodiscard]] bool has_header(std::string_view name) const {
    return std::ranges::any_of(settings_.headers,
                               [&](const auto& header) { return base::to_lower(header.first) == name; });
  }

  WebhookTarget settings_;
  Signer signer_;
};

}  // namespace

base::Result<std::unique_ptr<hook::Target>> make_target(const WebhookTarget& settings) {
  WT_TRY(base::check_http_url(settings.url));
  if (std::ranges::count(kMethods, settings.method) == 0) {
    return base::bad_usage("method {} is not supported", settings.method).fix("use POST, PUT, PATCH or DELETE");
  }
  for (const auto& [name, value] : settings.headers) WT_TRY(check_header(name, value));
  if (const auto json = settings.body ? settings.body->check_json() : base::Result<>(); !json) {
    return base::within(json.error(), "body");
  }
  WT_ASSIGN(Signer signer, Signer::make(settings.secrets));
  return std::make_unique<Webhook>(settings, std::move(signer));
}

}  // namespace sinks::webhook
