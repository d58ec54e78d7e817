#include <map>
#include <set>
#include <utility>

#include "base/text/text.h"
#include "tests/e2e/rig.h"
#include "tests/interop/debezium/connect.h"
#include "tests/support/clients.h"
#include "tests/support/records.h"

namespace interop {
namespace {

using base::Json;
using stream::Settings;
using support::DebeziumRecord;
using support::eventually;
using support::must;

/// The settings that each pair of a connector and a source shares, by the prefix of their topics.
const std::map<std::string, Settings> kModes = {
    {"plain",
     {{"key.converter.schemas.enable", "false"},
      {"value.converter.schemas.enable", "false"},
      {"skipped.operations", "t"}}},
    {"wrapped", {}},
    {"doubles",
     {{"decimal.handling.mode", "double"},
      {"time.precision.mode", "adaptive_time_microseconds"},
      {"binary.handling.mode", "base64"},
      {"interval.handling.mode", "string"},
      {"hstore.handling.mode", "map"}}},
    {"strings",
     {{"decimal.handling.mode", "string"},
      {"time.precision.mode", "connect"},
      {"binary.handling.mode", "hex"},
      {"include.unknown.datatypes", "true"}}},
    {"iso", {{"time.precision.mode", "isostring"}, {"binary.handling.mode", "base64-url-safe"}}},
    {"micros", {{"time.precision.mode", "microseconds"}, {"tombstones.on.delete", "false"}}},
    {"nanos", {{"time.precision.mode", "nanoseconds"}}},
};

/// Collects how two records differ, apart from what docs/reference/debezium.md says that they do.
class Comparison {
 public:
  void records(const std::string& topic, const DebeziumRecord& theirs, const DebeziumRecord& ours) {
    topic_ = topic;
    record_ = &theirs;
    ++records_compared;
    values("key", theirs.key, ours.key);
    if (!theirs.key.empty()) values("partition", theirs.partition, ours.partition);
    const auto headers_of = [](const DebeziumRecord& record) {
      Json headers = Json::object();
      for (const auto& [name, value] : record.headers) {
        if (name != "waltide-position") headers.set(name, value);
      }
      return headers;
    };
    values("headers", headers_of(theirs), headers_of(ours));
    values("schema", theirs.value["schema"], ours.value["schema"]);
    values("", theirs.envelope(), ours.envelope());
  }

  std::vector<std::string> differences;
  int records_compared = 0;
  int fields_compared = 0;

 private:
  void values(const std::string& path, const Json& theirs, const Json& ours) {
    const bool has_parts =
        !theirs.items().empty() && theirs.keys() == ours.keys() && theirs.items().size() == ours.items().size();
    for (size_t index = 0; has_parts && index < theirs.items().size(); ++index) {
      values(fmt::format("{}.{}", path, theirs.keys().empty() ? std::to_string(index) : theirs.keys()[index]),
             theirs.items()[index], ours.items()[index]);
    }
    if (has_parts) return;
    ++fields_compared;
    if (theirs == ours || is_meant(path, theirs, ours)) return;
    differences.push_back(
        fmt::format("{} {} {} {}: Debezium has {}, Waltide {}", topic_, record_->op(),
                    record_->key.substr(record_->key.size() - std::min<size_t>(record_->key.size(), 12)), path,
                    base::abbreviate(theirs.dump(), 300), base::abbreviate(ours.dump(), 300)));
  }

  [[nodiscard]] bool is_meant(const std::string& path, const Json& theirs, const Json& ours) const {
    const bool is_copy = record_->op() == "r";
    if (path.starts_with(".ts_") || path.ends_with(".runId") || (is_copy && path.starts_with(".source.ts_"))) {
      return theirs.text().size() == ours.text().size();
    }
    if (is_copy && path == ".source.snapshot") return ours == Json("true");
    if (is_copy && path == ".source.txId") return ours.is_null();
    if (is_copy && path == ".source.lsn") return ours == Json(0);
    if (is_copy && path == ".source.sequence") return ours == Json(R"([null,"0"])");
    // Before Debezium has seen a commit, it has no last one.
    if (path == ".source.sequence") return theirs.text() == "[null," + ours.text().substr(ours.text().find(',') + 1);
    // Debezium loses these values.
    if (path == ".after.loose") return theirs == Json("x") && ours.is_null();
    if (path == ".after.i4") return theirs.dump() == "[null,null]" && ours.is_null();
    if (path == ".after.nm") return theirs.is_null() && ours.type() == Json::Type::kString;
    return path == ".after.bytes" && theirs.is_null() && ours == Json("__debezium_unavailable_value");
  }

  std::string topic_;
  const DebeziumRecord* record_ = nullptr;
};

/// Puts records in an order that depends only on what they are, and on their order under one key.
void arrange(std::vector<DebeziumRecord>& records) {
  std::multimap<std::string, DebeziumRecord> ordered;
  for (DebeziumRecord& record : std::exchange(records, {})) {
    const Json& event = record.envelope();
    std::string place = record.key.empty() ? record.op() + event["before"].dump() + event["after"].dump() : record.key;
    ordered.emplace(std::move(place), std::move(record));
  }
  records.reserve(ordered.size());
  for (auto& [place, record] : ordered) records.push_back(std::move(record));
}

void compare_topic(const std::string& topic, const std::string& their_brokers, const std::string& our_brokers,
                   Comparison& comparison) {
  std::vector<DebeziumRecord> theirs = support::read_debezium_topic(their_brokers, topic);
  std::vector<DebeziumRecord> ours = support::read_debezium_topic(our_brokers, topic);
  // Waltide writes a truncate to every partition, and follows some changes of a table with a copy.
  std::erase_if(ours, [](const DebeziumRecord& record) {
    return (record.op() == "t" && record.partition > 0) ||
           record.envelope()["source"]["snapshot"] == Json("incremental");
  });
  arrange(theirs);
  arrange(ours);
  ASSERT_EQ(theirs.size(), ours.size()) << topic;
  for (size_t index = 0; index < theirs.size(); ++index) comparison.records(topic, theirs[index], ours[index]);
}

std::set<std::string> table_topics(const std::string& brokers) {
  std::set<std::string> topics;
  for (const auto& [name, topic] : must(support::rdkafka_client({brokers}).topics())) {
    if (std::ranges::count(name, '.') == 2 && kModes.contains(name.substr(0, name.find('.')))) topics.insert(name);
  }
  return topics;
}

TEST(Debezium, InKafkaConnectOnOurBrokerWritesWhatWaltideWrites) {
  support::Waltide broker;
  broker.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return broker.get("/readyz").first == 200; }));
  ConnectWorker connect(broker.brokers());
  const auto server = must(
      base::ScratchPostgres::start({"fsync=off", "max_replication_slots=30", "max_wal_senders=30", "timezone=UTC"}));
  must(server->create_database("shop"));
  support::Database shop(server->url("shop"));
  shop(debezium_fixture("schema.sql") + "create publication dbz_publication for all tables");

  std::string pipeline = "sources:\n";
  std::map<std::string, Settings> connectors;
  for (auto [name, shared] : kModes) {
    shared.insert({{"key.converter.schemas.enable", "true"},
                   {"value.converter.schemas.enable", "true"},
                   {"skipped.operations", "none"}});
    // In nanoseconds, Debezium fails on a delete from a table with a timestamp that has no default and cannot be null.
    const std::string left_out = name == "nanos" ? "public.required" : "public.none";
    // So that both see the same transactions.
    shop(fmt::format("create publication {} for all tables", name));
    pipeline += fmt::format(R"(  {0}:
    postgres: '{1}'
    exclude_tables: {2}
    allow_unmatched: {2}
    publication: {0}
    format: debezium
    debezium:
)",
                            name, shop.url(), left_out);
    for (const auto& [key, value] : shared) pipeline += fmt::format("      {}: {}\n", key, value);
    shared.merge(debezium_settings(*server, name));
    shared["table.exclude.list"] = left_out;
    connectors[name] = shared;
  }
  support::Waltide node;
  node.launch({"run", node.write_pipeline(pipeline)});
  for (const auto& [name, shared] : kModes) node.await_state(name, "streaming", base::Seconds(180));
  for (const auto& [name, settings] : connectors) connect.create(name, settings);
  ASSERT_TRUE(eventually(
      [&] {
        return shop("select from pg_stat_replication where state = 'streaming'").size() == 2 * std::ssize(kModes);
      },
      base::Seconds(300)));

  make_changes(shop);
  const std::string end = shop.value("select pg_current_wal_lsn()");
  // A slot is confirmed once all before is in the topics. Debezium confirms only what a later event follows.
  ASSERT_TRUE(eventually(
      [&] {
        shop("insert into quiet.beats default values");
        return shop.value("select bool_and(confirmed_flush_lsn >= '" + end + "') from pg_replication_slots") == "t";
      },
      base::Seconds(300)));

  Comparison comparison;
  const std::set<std::string> topics = table_topics(broker.brokers());
  EXPECT_EQ(table_topics(node.brokers()), topics);
  for (const std::string& topic : topics) {
    if (!topic.ends_with(".quiet.beats")) compare_topic(topic, broker.brokers(), node.brokers(), comparison);
  }
  fmt::print("{} topics, {} records, {} fields\n", topics.size(), comparison.records_compared,
             comparison.fields_compared);
  EXPECT_GT(comparison.records_compared, 800);
  EXPECT_EQ(comparison.differences.size(), 0) << base::join(comparison.differences, "\n");
}

}  // namespace
}  // namespace interop
