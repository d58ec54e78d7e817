#include "app/pipeline/hook_keys.h"

#include <algorithm>
#include <array>

#include "base/config/units.h"
#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "sinks/hook/render/validation.h"

namespace app {
namespace {

using base::Result;
using base::Setting;
using schemas::Op;

constexpr int64_t kMaxConcurrency = 1024;
constexpr int64_t kMaxBatch = 5000;
constexpr int64_t kMaxHookWorkers = 64;
constexpr size_t kMaxTopicName = 249;

/// These may stand on the sink or inside its `webhook` or `slack`.
Setting::Keys with_delivery_keys(Setting::Keys keys) {
  keys.insert(keys.end(),
              {"concurrency", "timeout", "batch", "rate_limit", "max_backoff", "tls", "resolved", "cooldown"});
  return keys;
}

/// Reads 50, 50/s, 100/m or 10/30s, as requests a second.
Result<double> parse_rate(std::string_view text) {
  constexpr double kLeast = 1.0 / 86400;
  constexpr double kMost = 1e6;
  const size_t slash = text.find('/');
  const std::string unit(slash == std::string_view::npos ? "s" : base::trim(text.substr(slash + 1)));
  const Result<base::Millis> period = base::parse_duration(unit.find_first_of("0123456789") == 0 ? unit : "1" + unit);
  const double count = base::parse_number<double>(base::trim(text.substr(0, slash))).value_or(0);
  const double rate = period && period->count() > 0 ? count / std::chrono::duration<double>(*period).count() : 0;
  if (rate >= kLeast && rate <= kMost) return rate;
  return base::bad_usage("'{}' is not a rate", text).fix("write requests and a period, such as 50/s or 100/m");
}

Result<sinks::HookBatch> read_batch(const Setting& setting) {
  sinks::HookBatch batch;
  if (setting.is_mapping()) WT_TRY(setting.expect_keys({"size", "wait"}));
  if (const Setting size = setting.is_mapping() ? setting["size"] : setting; size.present()) {
    WT_ASSIGN(batch.size, size.integer(1, kMaxBatch));
  }
  if (setting["wait"].present()) {
    WT_ASSIGN(batch.wait, setting["wait"].parsed(base::parse_duration));
  }
  return batch;
}

Result<std::string> read_pem_path(const Setting& setting) {
  if (!setting.present()) return std::string();
  WT_ASSIGN(std::string path, setting.text());
  // The value is not repeated, since it may be a key that was pasted in.
  const Result<std::string> content = base::read_file(path);
  if (content && content->contains("-----BEGIN ")) return path;
  return setting.refuse(base::bad_usage("{}", content ? "that file is not in PEM form" : "cannot read that file")
                            .fix("give the path of a PEM file, from the folder that Waltide runs in"));
}

Result<base::TlsFiles> read_tls(const Setting& tls) {
  WT_TRY(tls.expect_keys({"ca", "cert", "key"}));
  base::TlsFiles files;
  WT_ASSIGN(files.ca, read_pem_path(tls["ca"]));
  WT_ASSIGN(files.cert, read_pem_path(tls["cert"]));
  WT_ASSIGN(files.key, read_pem_path(tls["key"]));
  if (!files.key.empty() && files.cert.empty())
    return tls.refuse(base::bad_usage("a key needs its certificate").fix("add cert"));
  return files;
}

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
  WT_ASSIGN(filter.where, read_optional<rules::Rule>(sink["where"]));
  WT_ASSIGN(filter.becomes, read_optional<rules::Rule>(sink["becomes"]));
  if (sink["initial"].present()) {
    WT_ASSIGN(filter.initial, sink["initial"].boolean());
  }
  return filter;
}

/// It is true, false, or a template.
Result<> read_resolved(const Setting& resolved, sinks::HookOptions& options) {
  const Result<bool> wanted = resolved.boolean();
  options.filter.resolves = wanted.value_or(true);
  if (wanted) return {};
  WT_ASSIGN(options.resolved, resolved.parsed(rules::Template::parse));
  return {};
}

Result<> read_delivery(const Setting& setting, sinks::HookOptions& options) {
  if (setting["concurrency"].present()) {
    WT_ASSIGN(options.concurrency, setting["concurrency"].integer(1, kMaxConcurrency));
  }
  if (setting["timeout"].present()) {
    WT_ASSIGN(options.timeout, setting["timeout"].parsed(base::parse_duration));
  }
  if (setting["batch"].present()) {
    WT_ASSIGN(options.batch, read_batch(setting["batch"]));
  }
  if (setting["rate_limit"].present()) {
    WT_ASSIGN(options.rate_limit, setting["rate_limit"].parsed(parse_rate));
  }
  if (setting["max_backoff"].present()) {
    WT_ASSIGN(options.max_backoff, setting["max_backoff"].parsed(base::parse_duration));
  }
  if (setting["tls"].present()) {
    WT_ASSIGN(options.tls, read_tls(setting["tls"]));
  }
  if (setting["cooldown"].present()) {
    WT_ASSIGN(options.cooldown, setting["cooldown"].parsed(base::parse_duration));
  }
  if (setting["resolved"].present()) WT_TRY(read_resolved(setting["resolved"], options));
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
  WT_ASSIGN(target.body, read_optional<rules::Template>(webhook["body"]));
  return target;
}

Result<> read_target(const Setting& target, sinks::HookOptions& options) {
  if (target.key() == "webhook") {
    if (target.is_mapping()) {
      WT_TRY(target.expect_keys(with_delivery_keys({"url", "secret", "headers", "method", "body"})));
    }
    WT_ASSIGN(options.target, read_webhook(target));
  } else {
    if (target.is_mapping()) WT_TRY(target.expect_keys(with_delivery_keys({"url", "text"})));
    sinks::SlackTarget slack;
    WT_ASSIGN(slack.url, (target.is_mapping() ? target["url"] : target).text());
    WT_ASSIGN(slack.text, read_optional<rules::Template>(target["text"]));
    options.target = std::move(slack);
  }
  return read_delivery(target, options);
}

}  // namespace

Result<sinks::HookOptions> read_hook(const Setting& sink) {
  WT_TRY(sink.expect_keys(with_delivery_keys({"from", "webhook", "slack", "ops", "where", "becomes", "initial", "start",
                                              "dead_letter", "on_gap", "workers"})));
  sinks::HookOptions options;
  WT_ASSIGN(options.filter, read_filter(sink));
  WT_TRY(read_delivery(sink, options));
  WT_TRY(read_target(sink[sink["webhook"].present() ? "webhook" : "slack"], options));
  if (sink["start"].present()) {
    WT_ASSIGN(const size_t start, sink["start"].choice({"now", "earliest"}));
    options.start_earliest = start == 1;
  }
  if (sink["on_gap"].present()) {
    WT_ASSIGN(const size_t on_gap, sink["on_gap"].choice({"continue", "stop"}));
    options.stop_on_gap = on_gap == 1;
  }
  if (sink["workers"].present()) {
    WT_ASSIGN(options.workers, sink["workers"].integer(1, kMaxHookWorkers));
  }
  if (const Setting dead_letter = sink["dead_letter"]; dead_letter.present()) {
    WT_TRY(dead_letter.expect_keys({"after"}));
    WT_ASSIGN(options.dead_letter_after, dead_letter["after"].parsed(base::parse_duration));
  }
  if (const Result<> valid = sinks::validate(options); !valid) return sink.refuse(valid.error());
  return options;
}

Result<std::optional<std::string>> read_plain_topic(const Setting& entry) {
  constexpr std::string_view kPrefix = "topic:";
  WT_ASSIGN(const std::string text, entry.text());
  if (!text.starts_with(kPrefix)) return std::nullopt;
  std::string topic(base::trim(std::string_view(text).substr(kPrefix.size())));
  const auto is_legal = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("._-").contains(letter);
  };
  if (!topic.empty() && topic.size() <= kMaxTopicName && std::ranges::all_of(topic, is_legal)) return topic;
  return entry.refuse(base::bad_usage("'{}' cannot be a topic's name", topic)
                          .fix("use letters, digits, dots, hyphens and underscores"));
}

}  // namespace app
