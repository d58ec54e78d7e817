#include "sinks/hook/kind/keys.h"

#include <algorithm>
#include <array>

#include "base/config/json_schema.h"
#include "base/config/tls_keys.h"
#include "base/config/units.h"
#include "base/text/text.h"
#include "sinks/hook/kind/lookup_keys.h"
#include "sinks/hook/render/validation.h"
#include "stream/avro/registry_keys.h"

namespace sinks::hook {
namespace {

using base::Result;
using base::Setting;
using schemas::Op;

constexpr int64_t kMaxConcurrency = 1024;
constexpr int64_t kMaxBatch = 5000;
constexpr int64_t kMaxHookWorkers = 64;

const Setting::Keys kOpNames = {"insert", "update", "delete", "truncate", "read"};
const Setting::Keys kUnits = {"event", "transaction"};
const Setting::Keys kStarts = {"now", "earliest"};
const Setting::Keys kGapPolicies = {"continue", "stop"};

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

Result<HookBatch> read_batch(const Setting& setting) {
  HookBatch batch;
  if (setting.is_mapping()) WT_TRY(setting.expect_keys({"size", "wait"}));
  if (const Setting size = setting.is_mapping() ? setting["size"] : setting; size.present()) {
    WT_ASSIGN(batch.size, size.integer(1, kMaxBatch));
  }
  if (setting["wait"].present()) {
    WT_ASSIGN(batch.wait, setting["wait"].parsed(base::parse_duration));
  }
  return batch;
}

Result<HookFilter> read_filter(const Setting& sink) {
  HookFilter filter;
  if (sink["ops"].present()) {
    constexpr std::array kOps = {Op::kInsert, Op::kUpdate, Op::kDelete, Op::kTruncate, Op::kRead};
    WT_ASSIGN(const std::vector<Setting> ops, sink["ops"].items());
    if (ops.empty()) return sink["ops"].refuse(base::bad_usage("with no operations the sink would get nothing"));
    for (const Setting& op : ops) {
      WT_ASSIGN(const size_t index, op.choice(kOpNames));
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
Result<> read_resolved(const Setting& resolved, HookOptions& options) {
  const Result<bool> wanted = resolved.boolean();
  options.filter.resolves = wanted.value_or(true);
  if (wanted) return {};
  WT_ASSIGN(options.resolved, resolved.parsed(rules::Template::parse));
  return {};
}

Result<> read_delivery(const Setting& setting, HookOptions& options) {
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
    WT_ASSIGN(options.tls, base::read_tls(setting["tls"]));
  }
  if (setting["cooldown"].present()) {
    WT_ASSIGN(options.cooldown, setting["cooldown"].parsed(base::parse_duration));
  }
  if (setting["resolved"].present()) WT_TRY(read_resolved(setting["resolved"], options));
  return {};
}

Result<> read_target(const HookKind& kind, const Setting& target, HookOptions& options) {
  if (target.is_mapping()) WT_TRY(target.expect_keys(with_delivery_keys(kind.target_keys()).keys()));
  WT_ASSIGN(std::string url, (target.is_mapping() ? target["url"] : target).text());
  WT_ASSIGN(options.target, kind.read_target(target, std::move(url)));
  return read_delivery(target, options);
}

}  // namespace

base::Json with_delivery_keys(base::Json keys) {
  namespace schema = base::json_schema;
  const base::Json batch = schema::object(schema::properties({
      {"size", "The most events in one request. The default is 100.", schema::integer(1, kMaxBatch)},
      {"wait", "How long an event may wait for others.", schema::duration()},
  }));
  const base::Json delivery = schema::properties({
      {"concurrency", "Requests in flight for each worker. The default is 16.", schema::integer(1, kMaxConcurrency)},
      {"timeout", "For a whole request. The default is 15s.", schema::duration()},
      {"batch", "Sends arrays of events. A bare number is the size.",
       schema::any_of({schema::integer(1, kMaxBatch), batch})},
      {"rate_limit", "Requests for the whole sink, as in 50/s or 100/m.", schema::text()},
      {"max_backoff", "The longest pause before a retry. The default is 30s.", schema::duration()},
      {"tls", "Paths of PEM files.", base::tls_schema()},
      {"resolved", "true or a template. Also sends the update that ends `becomes`.", schema::text()},
      {"cooldown", "Silences a row for this long after it was sent.", schema::duration()},
  });
  for (const std::string& key : delivery.keys()) keys.set(key, delivery[key]);
  return keys;
}

base::Json shared_keys() {
  namespace schema = base::json_schema;
  return with_delivery_keys(schema::properties({
      {"ops", "Which operations to send. The default is all but read.",
       schema::one_or_many(schema::choice(kOpNames), false)},
      {"where", "A rule that each change must match.", schema::text()},
      {"becomes", "A rule that the new row must match and the old row must not.", schema::text()},
      {"initial", "Rows of the first copy count too.", schema::boolean()},
      {"per", "transaction sends the changes of a source transaction in one request.", schema::choice(kUnits)},
      {"lookups", "SQL queries, by name, whose results are added to each event.", lookups_schema()},
      {"start", "earliest sends all that the log holds when the sink is added.", schema::choice(kStarts)},
      {"dead_letter", "Sets aside an event that keeps failing.",
       schema::object(schema::properties({{"after", "How long it is retried first.", schema::duration()}}), {"after"})},
      {"on_gap", "stop waits until a gap in the events is accepted.", schema::choice(kGapPolicies)},
      {"registry", "The schema registry of the plain topics that are in Avro.", stream::registry_schema()},
      {"workers", "How many workers share its partitions. The default is 1.", schema::integer(1, kMaxHookWorkers)},
  }));
}

Result<HookOptions> read_options(const HookKind& kind, const Setting& sink) {
  HookOptions options;
  WT_ASSIGN(options.filter, read_filter(sink));
  WT_TRY(read_delivery(sink, options));
  WT_TRY(read_target(kind, sink[std::string(kind.name())], options));
  WT_ASSIGN(options.lookups.queries, read_lookups(sink["lookups"]));
  WT_ASSIGN(options.registry, stream::read_registry(sink["registry"]));
  if (sink["per"].present()) {
    WT_ASSIGN(const size_t unit, sink["per"].choice(kUnits));
    options.per_transaction = options.filter.needs_whole_transactions = unit == 1;
  }
  if (sink["start"].present()) {
    WT_ASSIGN(const size_t start, sink["start"].choice(kStarts));
    options.start_earliest = start == 1;
  }
  if (sink["on_gap"].present()) {
    WT_ASSIGN(const size_t on_gap, sink["on_gap"].choice(kGapPolicies));
    options.stop_on_gap = on_gap == 1;
  }
  if (sink["workers"].present()) {
    WT_ASSIGN(options.workers, sink["workers"].integer(1, kMaxHookWorkers));
  }
  if (const Setting dead_letter = sink["dead_letter"]; dead_letter.present()) {
    WT_TRY(dead_letter.expect_keys({"after"}));
    WT_ASSIGN(options.dead_letter_after, dead_letter["after"].parsed(base::parse_duration));
  }
  if (const Result<> valid = validate(options); !valid) return sink.refuse(valid.error());
  return options;
}

}  // namespace sinks::hook
