#include <unistd.h>

#include <set>

#include "app/cli/common/event_text.h"
#include "app/cli/common/output.h"
#include "app/cli/pipeline/commands.h"
#include "app/node/signals.h"
#include "app/pipeline/pipeline.h"
#include "app/pipeline/point_in_time.h"
#include "base/logging/log.h"
#include "base/net/url.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "rules/event_filter.h"
#include "rules/truncate_filter.h"
#include "schemas/formats/registry.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "stream/avro/plain_reader.h"
#include "stream/connect.h"
#include "stream/event_record.h"
#include "stream/schema_store.h"
#include "stream/topic_owner.h"
#include "stream/topics.h"

namespace app {
namespace {

using base::Result;
using stream::Message;

constexpr base::Millis kWait{100};

/// Follows the tables of a source that a name selects, or else the topic of that name.
class Tail {
 public:
  Tail(const TailArguments& arguments, std::optional<rules::Rule> where)
      : arguments_(arguments),
        where_(std::move(where)),
        client_(stream::outside_client(arguments.brokers)),
        plain_avro_(client_, {.url = arguments.registry, .tls = {arguments.registry_ca}}) {}

  /// `start` is a time in Unix milliseconds, kEarliest or kLatest.
  Result<> open(int64_t start) {
    const auto topics = client_.topics();
    if (!topics) return base::within(topics.error(), "{}", arguments_.brokers);
    const std::string& name = arguments_.name;
    const size_t dot = name.find('.');
    if (topics->contains(stream::schemas_topic(name.substr(0, dot)))) {
      WT_ASSIGN(store_, stream::SchemaStore::open(client_, name.substr(0, dot)));
      pattern_ = dot == std::string::npos ? "*" : schemas::table_pattern(name.substr(dot + 1));
      WT_TRY(add_tables(start));
      if (!followed_.empty() || pattern_.contains('*')) return {};
      store_.reset();
    }
    WT_ASSIGN(store_, stream::schemas_of_owner(client_, name));
    pattern_.clear();
    if (store_) return add_tables(start);
    if (const auto topic = topics->find(name); topic != topics->end()) {
      if (where_) return base::bad_usage("--where needs a source's events, and {} is a plain topic", name);
      return add_topic(name, topic->second.partitions, start);
    }
    std::vector<std::string> names;
    for (const auto& [other, topic] : *topics) names.push_back(other);
    return base::fail("there is no source, table or topic '{}'", name).fix("{}", base::spelling_advice(name, names));
  }

  Result<> print(const std::stop_token& stop) {
    const bool on_terminal = ::isatty(STDOUT_FILENO) != 0;
    const bool as_diff = arguments_.diff || (on_terminal && !arguments_.json);
    const bool coloured = on_terminal && std::getenv("NO_COLOR") == nullptr;
    for (uint64_t left = arguments_.count.value_or(UINT64_MAX); left > 0 && !stop.stop_requested();) {
      Result<Message> message = next({});
      if (message && !*message) {
        if (std::fflush(stdout) != 0) break;
        if (store_) WT_TRY(add_tables(stream::kEarliest));
        message = next(kWait);
      }
      if (!message && message.error().kind == base::ErrorKind::kPermanent) return base::Failure(message.error());
      if (!message || !*message) continue;
      WT_ASSIGN(const bool shown, passes(*message));
      if (!shown) continue;
      WT_ASSIGN(const std::string diff, as_diff ? text_of(*message, coloured) : std::string());
      WT_ASSIGN(const std::string_view line, as_diff ? std::string_view(diff) : json_of(*message));
      if (!print_line(line, false)) break;
      --left;
    }
    return {};
  }

 private:
  Result<Message> next(base::Millis timeout) {
    if (!reader_) {
      WT_ASSIGN(reader_, client_.read(positions_, {.read_committed = true}));
    }
    Result<Message> message = reader_->next(timeout);
    if (!message) reader_.reset();
    if (message && *message) positions_[{std::string(message->topic()), message->partition()}] = message->offset() + 1;
    return message;
  }

  Result<> add_tables(int64_t start) {
    WT_TRY(store_->refresh());
    for (const schemas::TableSchema* table : store_->tables()) {
      const bool selected = table->topic == arguments_.name || base::matches_glob(pattern_, table->name.text());
      if (!selected || followed_.contains(table->topic)) continue;
      if (where_) WT_TRY(where_->check(*table));
      WT_TRY(add_topic(table->topic, table->partitions, start));
    }
    return {};
  }

  Result<> add_topic(const std::string& topic, int32_t partitions, int64_t start) {
    followed_.insert(topic);
    stream::Offsets times;
    for (int32_t partition = 0; partition < partitions; ++partition) times[{topic, partition}] = start;
    WT_ASSIGN(stream::Offsets offsets, client_.offsets_at(times));
    positions_.merge(offsets);
    reader_.reset();
    return {};
  }

  Result<bool> passes(const Message& message) {
    if (!store_) return true;
    if (message.offset() < store_->latest(message.topic())->start_of(message.partition())) return false;
    WT_ASSIGN(const schemas::Stamp stamp, stream::stamp_of(message));
    if (stamp.repeats_truncate() || stamp.tombstone) return false;
    if (!where_) return true;
    WT_ASSIGN(const schemas::TableSchema* table, store_->get(message.topic(), stamp.schema_version));
    WT_ASSIGN(const schemas::DecodedEvent event, decode(message, *table));
    if (stamp.op != schemas::Op::kTruncate) return rules::event_passes(*where_, *table, stamp.op, event);
    WT_ASSIGN(const rules::BoundRule rule, where_->bind(*table));
    return rules::shows_truncate(rule, *table, event.id);
  }

  /// What it gives lasts until the next call.
  Result<schemas::DecodedEvent> decode(const Message& message, const schemas::TableSchema& table) {
    arena_.clear();
    return decoder_.decode(message.value(), message.header(schemas::kSupplementHeader).value_or(""), table, arena_);
  }

  /// The record's value, as JSON if it is in Avro. It lasts until the next call of this or of decode().
  Result<std::string_view> json_of(const Message& message) {
    if (schemas::avro::framed_id(message.value()).value_or(0) <= 0) return message.value();
    if (store_) {
      WT_ASSIGN(const schemas::Stamp stamp, stream::stamp_of(message));
      WT_ASSIGN(const schemas::TableSchema* table, store_->get(message.topic(), stamp.schema_version));
      return decoder_.json_value(message.value(), *table);
    }
    Result<std::string> json = plain_avro_.to_json(message.topic(), stream::RecordPart::kValue, message.value());
    if (json) return std::string_view(plain_json_ = *std::move(json));
    if (json.error().kind == base::ErrorKind::kTransient && !arguments_.registry.empty())
      return base::Failure(json.error());
    // Other binary data can start as Avro does.
    if (!std::exchange(has_warned_, true)) {
      base::log_warn(
          "records that start like Avro and cannot be read are printed as they are, such as {}:{}: {}. If "
          "they are Avro, give their registry as --registry",
          message.partition(), message.offset(), json.error().message);
    }
    return message.value();
  }

  /// A record for people. Only a table's topic holds change events, whatever another's records look like.
  Result<std::string> text_of(const Message& message, bool coloured) {
    WT_ASSIGN(const std::string_view json, json_of(message));
    if (!store_) return printable(json);
    WT_ASSIGN(const schemas::Stamp stamp, stream::stamp_of(message));
    WT_ASSIGN(const schemas::TableSchema* table, store_->get(message.topic(), stamp.schema_version));
    if (table->format.name.empty()) {
      WT_ASSIGN(const std::string key, decoder_.json_key(message.key(), *table));
      return event_text(message.topic(), key, json, coloured);
    }
    WT_ASSIGN(const base::Json stored, base::Json::parse(json));
    // Another format may encode its values, as Debezium's does decimals and times, so they are written anew.
    WT_ASSIGN(const schemas::DecodedEvent event, decode(message, *table));
    const int64_t commit_ms = (stored.has("payload") ? stored["payload"] : stored)["source"]["ts_ms"].integer();
    schemas::EventEncoder encoder(*table, "", "");
    std::string key;
    if (const auto row = event.after ? event.after : event.before; row && !table->keyless())
      encoder.append_key(key, *row);
    std::string value;
    encoder.append_event(value, {.stamp = stamp, .before = event.before, .after = event.after, .commit_ms = commit_ms},
                         0);
    return event_text(message.topic(), key, value, coloured);
  }

  const TailArguments& arguments_;
  const std::optional<rules::Rule> where_;
  const stream::Client client_;
  stream::Offsets positions_;
  std::unique_ptr<stream::Reader> reader_;  ///< Null while it has to be opened at `positions_`.
  std::optional<stream::SchemaStore> store_;
  std::string pattern_;
  std::set<std::string> followed_;
  schemas::AnyFormatDecoder decoder_;
  base::Arena arena_;
  stream::PlainAvroReader plain_avro_;
  std::string plain_json_;
  bool has_warned_ = false;
};

}  // namespace

Result<> tail_command(const TailArguments& arguments) {
  int64_t start = arguments.from_start ? stream::kEarliest : stream::kLatest;
  if (!arguments.since.empty()) {
    WT_ASSIGN(start, parse_point_in_time(arguments.since, base::unix_ms()));
  }
  std::optional<rules::Rule> where;
  if (!arguments.where.empty()) {
    WT_ASSIGN(where, rules::Rule::parse(arguments.where));
  }
  if (const Result<> valid = arguments.registry.empty() ? Result<>() : base::check_http_url(arguments.registry); !valid)
    return base::bad_usage("--registry: {}", valid.error().message);
  const std::stop_token stop = stop_on_signal();
  Tail tail(arguments, std::move(where));
  WT_TRY(tail.open(start));
  return tail.print(stop);
}

}  // namespace app
