#include "sinks/webhook/webhook.h"

#include <algorithm>
#include <array>

#include "base/net/url.h"
#include "base/text/text.h"
#include "sinks/webhook/signature.h"
#include "sinks/webhook/url_template.h"

namespace sinks::webhook {
namespace {

constexpr size_t kShortestSecretBytes = 4;

constexpr std::array kMethods = {"POST", "PUT", "PATCH", "DELETE"};
constexpr std::array kReservedHeaders = {"webhook-id", "webhook-timestamp", "webhook-signature", "content-length",
                                         "transfer-encoding"};

void append_to_header(std::string& out, std::string_view text) {
  for (const char& letter : text) {
    base::is_header_value({&letter, 1}) ? void(out += letter) : base::append_percent_encoded(out, {&letter, 1});
  }
}

base::Result<> check_method(std::string_view method) {
  constexpr size_t kShownBytes = 40;
  if (std::ranges::count(kMethods, method) > 0) return {};
  return base::bad_usage("method: '{}' is not supported", base::abbreviate(method, kShownBytes))
      .fix("use POST, PUT, PATCH or DELETE");
}

base::Result<std::string> render_method(const rules::BoundTemplate& method, const rules::Change& change) {
  if (const auto evaluation_error = method.evaluation_error(change))
    return base::within(*evaluation_error, "cannot make the method");
  std::string text = method.render_text(change, append_to_header);
  WT_TRY(check_method(text));
  return text;
}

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

base::Result<> check_templates(const hook::Templates& templates, bool batches) {
  for (const auto& [setting, source] : templates) {
    if (setting == "body" || setting == "resolved") {
      if (const auto json = source.check_json(); !json) return base::within(json.error(), "{}", setting);
    } else if (setting == "method") {
      for (const std::string& method : source.literal_results()) WT_TRY(check_method(method));
    } else if (batches) {
      return base::bad_usage("{} cannot have placeholders, since a batch has many events", setting)
          .fix("remove them, or remove batch");
    } else if (base::to_lower(setting) == "header host") {
      return base::bad_usage("{} cannot have placeholders", setting).fix("a row must not choose the host");
    }
  }
  return {};
}

base::Result<> add_if_templated(hook::Templates& templates, const std::string& setting, const std::string& text) {
  base::Result<rules::Template> parsed = rules::Template::parse(text);
  if (!parsed) return base::within(parsed.error(), "{}", setting);
  if (parsed->has_placeholders()) templates.emplace(setting, *std::move(parsed));
  return {};
}

class Webhook final : public hook::Target {
 public:
  Webhook(WebhookTarget settings, const hook::Templates& templates, Signer signer, bool batches)
      : settings_(std::move(settings)),
        signer_(std::move(signer)),
        batches_(batches),
        method_varies_(templates.contains("method")),
        sets_content_type_(!has_header("content-type")) {
    if (const auto url = templates.find("url"); url != templates.end()) sample_url_ = sample_url(url->second);
    for (const auto& [name, value] : settings_.headers) {
      templates.contains("header " + name) ? templated_headers_.push_back(name)
                                           : void(fixed_headers_.emplace_back(name, value));
    }
    if (!has_header("user-agent")) fixed_headers_.emplace_back("User-Agent", "Waltide");
  }

  base::Result<hook::Content> content(const hook::MatchedEvent& matched) const override {
    const rules::Change& change = matched.change;
    hook::Content content;
    const rules::BoundTemplate* resolved = change.resolved ? matched.plan.find("resolved") : nullptr;
    const rules::BoundTemplate* body = resolved != nullptr ? resolved : matched.plan.find("body");
    base::Result<std::string> json = body == nullptr ? std::string(matched.event) : body->render_json(change);
    if (!json) return base::within(json.error(), "cannot make the body");
    content.body = *std::move(json);
    if (const rules::BoundTemplate* method = matched.plan.find("method")) {
      WT_ASSIGN(content.method, render_method(*method, change));
    }
    if (const rules::BoundTemplate* url = matched.plan.find("url")) {
      WT_ASSIGN(content.url, render_url(*url, sample_url_, change));
    }
    for (const std::string& name : templated_headers_) {
      const rules::BoundTemplate& header = *matched.plan.find("header " + name);
      if (header.lacks_value(change)) continue;
      if (const auto evaluation_error = header.evaluation_error(change))
        return base::within(*evaluation_error, "cannot make header {}", name);
      content.headers.emplace_back(name, header.render_text(change, append_to_header));
    }
    return content;
  }

  [[nodiscard]] base::HttpRequest request(std::span<const hook::Delivery* const> deliveries,
                                          int64_t unix_seconds) const override {
    const hook::Content& first = deliveries[0]->content;
    base::HttpRequest request{method_varies_ ? first.method : settings_.method,
                              first.url.empty() ? settings_.url : first.url, fixed_headers_};
    if (batches_) {
      for (const hook::Delivery* delivery : deliveries) {
        request.body.append(request.body.empty() ? "[" : ",").append(delivery->content.body);
      }
      request.body += ']';
    } else if (request.method != "DELETE" || first.body != "null") {
      request.body = first.body;
    }
    if (sets_content_type_ && !request.body.empty()) request.headers.emplace_back("Content-Type", "application/json");
    const std::string id = hook::request_id(deliveries);
    request.headers.insert(request.headers.end(), first.headers.begin(), first.headers.end());
    request.headers.emplace_back("webhook-id", id);
    request.headers.emplace_back("webhook-timestamp", std::to_string(unix_seconds));
    if (!settings_.secrets.empty()) {
      request.headers.emplace_back("webhook-signature", signer_.sign(id, unix_seconds, request.body));
    }
    return request;
  }

  [[nodiscard]] bool url_varies() const override { return !sample_url_.empty(); }

  [[nodiscard]] bool method_varies() const override { return method_varies_; }

  [[nodiscard]] std::vector<std::string> secrets() const override {
    std::vector<std::string> all = settings_.secrets;
    all.push_back(settings_.url);
    const std::string& url = sample_url_.empty() ? settings_.url : sample_url_;
    all.push_back(base::basic_credentials(url));
    // A password or token can be too short to be found as a run of what holds it.
    const auto add_short = [&](std::string_view word) {
      if (word.size() >= kShortestSecretBytes) all.emplace_back(word);
    };
    const base::Url parts = base::Url::parse(url).value_or(base::Url());
    add_short(parts.password.empty() ? parts.user : parts.password);
    for (const std::string_view list : {std::string_view(parts.path), std::string_view(parts.query)}) {
      for (const std::string_view pair : base::split(list, '&')) {
        if (pair.contains('=')) add_short(pair.substr(pair.find('=') + 1));
      }
    }
    for (const auto& [name, value] : settings_.headers) {
      all.push_back(value);
      add_short(base::split(value, ' ').back());
    }
    return all;
  }

 private:
  [[nodiscard]] bool has_header(std::string_view name) const {
    return std::ranges::any_of(settings_.headers,
                               [&](const auto& header) { return base::to_lower(header.first) == name; });
  }

  WebhookTarget settings_;
  Signer signer_;
  bool batches_;
  bool method_varies_;
  bool sets_content_type_;
  std::string sample_url_;
  std::vector<std::pair<std::string, std::string>> fixed_headers_;
  std::vector<std::string> templated_headers_;
};

}  // namespace

base::Result<hook::Templates> WebhookTarget::templates() const {
  hook::Templates all;
  if (body) all.emplace("body", *body);
  WT_TRY(add_if_templated(all, "url", url));
  WT_TRY(add_if_templated(all, "method", method));
  for (const auto& [name, value] : headers) WT_TRY(add_if_templated(all, "header " + name, value));
  return all;
}

base::Result<std::unique_ptr<hook::Target>> WebhookTarget::make_target(const HookOptions& options) const {
  for (const auto& [name, value] : headers) WT_TRY(check_header(name, value));
  WT_ASSIGN(const hook::Templates all, hook::templates_of(options));
  if (!all.contains("method")) WT_TRY(check_method(method));
  WT_TRY(all.contains("url") ? check_url_template(all.at("url")) : base::check_http_url(url));
  WT_TRY(check_templates(all, options.batch.has_value()));
  WT_ASSIGN(Signer signer, Signer::make(secrets));
  return std::make_unique<Webhook>(*this, all, std::move(signer), options.batch.has_value());
}

}  // namespace sinks::webhook
