#include "app/pipeline/hook_keys.h"

#include <array>

#include "app/pipeline/units.h"

namespace app {
namespace {

using base::Result;
using schemas::Op;

constexpr int64_t kMaxConcurrency = 1024;

/// Parses a rule or a template, if the key is there.
template <typename T>
Result<std::optional<T>> read_optional(const Setting& setting) {
  if (!setting.present()) return std::nullopt;
  WT_ASSIGN(T value, setting.parsed(T::parse));
  return value;
}

Result<sinks::HookFilter> read_filter(const Setting& sink) {
  sinks::HookFilter filter;
  if (sink["ops"].present()) {
    constexpr std::array kOps = {Op::kInsert, Op::kUpdate, Op::kDelete, Op::kTruncate, Op::kRead};
    WT_ASSIGN(const std::vector<Setting> ops, sink["ops"].items());
    if (ops.empty()) return sink["ops"].refuse(base::bad_usage("with no operations the sink would get nothing"));
    for (const Setting& op : ops) {
      WT_ASSIGN(const size_t index, op.choice({"insert", "update", "delete", "truncate", "read"}));
      filter.ops.push_back(kOps.at(index));
    }
  }
  WT_ASSIGN(filter.where, read_optional<sinks::Rule>(sink["where"]));
  WT_ASSIGN(filter.becomes, read_optional<sinks::Rule>(sink["becomes"]));
  if (sink["initial"].present()) {
    WT_ASSIGN(filter.initial, sink["initial"].boolean());
  }
  return filter;
}

/// These may stand on the sink or inside its `webhook` or `slack`.
Result<> read_delivery(const Setting& setting, sinks::HookOptions& options) {
  if (setting["concurrency"].present()) {
    WT_ASSIGN(options.concurrency, setting["concurrency"].integer(1, kMaxConcurrency));
  }
  if (setting["timeout"].present()) {
    WT_ASSIGN(options.timeout, setting["timeout"].parsed(parse_duration));
  }
  return {};
}

Result<sinks::WebhookTarget> read_webhook(const Setting& webhook) {
  sinks::WebhookTarget target;
  WT_ASSIGN(target.url, (webhook.is_mapping() ? webhook["url"] : webhook).text());
  if (webhook["secret"].present()) {
    WT_ASSIGN(const std::vector<Setting> secrets, webhook["secret"].items());
    for (const Setting& secret : secrets) {
      WT_ASSIGN(target.secrets.emplace_back(), secret.text());
    }
  }
  WT_ASSIGN(const std::vector<Setting> headers, webhook["headers"].entries());
  for (const Setting& header : headers) {
    WT_ASSIGN(target.headers[header.key()], header.text());
  }
  if (webhook["method"].present()) {
    WT_ASSIGN(target.method, webhook["method"].text());
  }
  WT_ASSIGN(target.body, read_optional<sinks::Template>(webhook["body"]));
  return target;
}

Result<> read_target(const Setting& target, sinks::HookOptions& options) {
  if (target.key() == "webhook") {
    if (target.is_mapping()) {
      WT_TRY(target.expect_keys({"url", "secret", "headers", "method", "body", "concurrency", "timeout"},
                                {"batch", "rate_limit", "tls"}));
    }
    WT_ASSIGN(options.target, read_webhook(target));
  } else {
    if (target.is_mapping()) WT_TRY(target.expect_keys({"url", "text", "timeout"}, {"resolved"}));
    sinks::SlackTarget slack;
    WT_ASSIGN(slack.url, (target.is_mapping() ? target["url"] : target).text());
    WT_ASSIGN(slack.text, read_optional<sinks::Template>(target["text"]));
    options.target = std::move(slack);
  }
  return read_delivery(target, options);
}

}  // namespace

Result<sinks::HookOptions> read_hook(const Setting& sink) {
  WT_TRY(sink.expect_keys({"from", "webhook", "slack", "ops", "where", "becomes", "initial", "start", "concurrency",
                           "timeout", "dead_letter"},
                          {"batch", "rate_limit", "cooldown", "resolved", "on_gap", "workers"}));
  sinks::HookOptions options;
  WT_ASSIGN(options.filter, read_filter(sink));
  WT_TRY(read_delivery(sink, options));
  WT_TRY(read_target(sink[sink["webhook"].present() ? "webhook" : "slack"], options));
  if (sink["start"].present()) {
    WT_ASSIGN(const size_t start, sink["start"].choice({"now", "earliest"}));
    options.start_earliest = start == 1;
  }
  if (const Setting dead_letter = sink["dead_letter"]; dead_letter.present()) {
    WT_TRY(dead_letter.expect_keys({"after"}));
    WT_ASSIGN(options.dead_letter_after, dead_letter["after"].parsed(parse_duration));
  }
  if (const Result<> valid = sinks::validate(options); !valid) return sink.refuse(valid.error());
  return options;
}

}  // namespace app
