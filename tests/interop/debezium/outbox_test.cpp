#include <set>

#include "base/text/text.h"
#include "tests/e2e/rig.h"
#include "tests/interop/debezium/connect.h"
#include "tests/support/clients.h"
#include "tests/support/records.h"

namespace interop {
namespace {

constexpr const char* kStringConverter = "org.apache.kafka.connect.storage.StringConverter";

stream::Settings with_router(const std::string& name, stream::Settings settings) {
  settings.insert({{"table.include.list", "public.outbox"},
                   {"message.prefix.exclude.list", ".*"},
                   {"transforms", "outbox"},
                   {"transforms.outbox.type", "io.debezium.transforms.outbox.EventRouter"}});
  if (name != "strings") settings["transforms.outbox.route.topic.replacement"] = name + ".${routedByValue}";
  return settings;
}

/// By name, the settings of connectors. Each has a source that `init --from-debezium` has made of it.
std::map<std::string, stream::Settings> routing_connectors() {
  const stream::Settings whole = {{"table.include.list", "public.orders,public.items"},
                                  {"message.key.columns", "public.items:order_id"},
                                  {"message.prefix.include.list", "orders"},
                                  {"provide.transaction.metadata", "true"}};
  const stream::Settings bare = {{"key.converter.schemas.enable", "false"},
                                 {"value.converter.schemas.enable", "false"}};
  std::map<std::string, stream::Settings> connectors = {
      {"strings", with_router("strings", {{"key.converter", kStringConverter}, {"value.converter", kStringConverter}})},
      {"json", with_router("json", bare)},
      {"schemas", with_router("schemas", {})},
      {"bytes", with_router("bytes", {{"key.converter", kStringConverter},
                                      {"value.converter", "io.debezium.converters.BinaryDataConverter"},
                                      {"transforms.outbox.table.field.event.key", "tenant"},
                                      {"transforms.outbox.table.field.event.payload", "body"},
                                      {"transforms.outbox.table.fields.additional.placement",
                                       "type:header:eventType,tenant:header,at:header,local:header,urgent:header"}})},
      {"wrapped", whole},
      {"bare", whole}};
  connectors["bare"].insert(bare.begin(), bare.end());
  return connectors;
}

/// Without the times of writing, and the LSN that Debezium lacks until it has seen a commit. It counts logical messages
/// under the address of a Java object, and lists the counts in no set order.
base::Json comparable(const base::Json& value) {
  if (value.type() != base::Json::Type::kObject) return value;
  base::Json kept = base::Json::object();
  for (const std::string& key : value.keys()) {
    const bool is_time = key.starts_with("ts_") && value.has("op");
    kept.add(key, is_time || key == "sequence" ? base::Json() : comparable(value[key]));
  }
  std::set<std::string> counts;
  for (const base::Json& count : value["data_collections"].items()) {
    const std::string& name = count["data_collection"].text();
    counts.insert(fmt::format("{} {}", name.starts_with("public.") ? name : "messages", count["event_count"].text()));
  }
  if (!counts.empty()) kept.set("data_collections", base::Json::array_of(counts));
  return kept;
}

/// A line for each record, in order for each partition. An outbox's values count byte by byte.
std::vector<std::string> describe_records(const std::string& brokers, const std::string& topic, bool is_outbox) {
  std::multimap<int32_t, std::string> by_partition;
  for (const support::RawRecord& record : support::read_raw_topic(brokers, topic)) {
    std::string line = fmt::format("{} = {}", record.key.value_or("(null)"),
                                   is_outbox ? record.value.value_or("(null)") : comparable(record.json()).dump());
    for (const auto& [name, value] : record.headers) {
      if (!name.starts_with("waltide-"))
        line += fmt::format(" {}:{}", name, name.ends_with(".runId") ? "" : value.value_or("(null)"));
    }
    // Debezium spreads records without a key at random, and boundaries by their keys.
    const bool has_place = record.key && !topic.ends_with(".transaction");
    by_partition.emplace(has_place ? record.partition : -1, std::move(line));
  }
  std::vector<std::string> lines;
  for (const auto& [partition, line] : by_partition) lines.push_back(fmt::format("{} {}", partition, line));
  std::ranges::sort(lines.begin(), lines.begin() + static_cast<ptrdiff_t>(by_partition.count(-1)));
  return lines;
}

void write_business_events(support::Database& shop) {
  const std::string insert = "insert into outbox values (gen_random_uuid(), ";
  for (int number = 0; number < 12; ++number) {
    shop(insert +
         fmt::format(R"('order', '{0}', 'Made', '{{"n": {1}, "é": [1.50, null, "\"\n😀"]}}', {0}, '\x00ff{1:02}'))",
                     number % 5, number));
  }
  shop(insert +
       R"('Customer-2', 'é "x"', null, '"text"', -1, '', '2030-01-31 18:00:07.5+01', '2030-01-31 18:00', true))");
  shop(insert + "'order', '', 'Empty', null, null, null)");
  shop(insert + "'order', null, 'Gone', '{}', 3, 'x'); delete from outbox where type = 'Gone'");
  shop("update outbox set type = 'Sent'");

  shop("insert into orders values (1); insert into items values (1, 1, 1), (2, 1, 1); insert into orders values (2)");
  shop(
      "update items set quantity = 2 where id = 1; select pg_logical_emit_message(true, 'orders', 'hé'); "
      "select pg_logical_emit_message(true, 'other', 'x'); update items set id = 3 where id = 2");
  shop("update items set order_id = 2 where id = 1; delete from items where id = 3");
}

TEST(Debezium, WithItsOutboxRouterKeysMessagesAndTransactionsWritesWhatWaltideWrites) {
  support::Waltide broker;
  broker.launch({"serve"});
  ASSERT_TRUE(support::eventually([&] { return broker.get("/readyz").first == 200; }));
  ConnectWorker connect(broker.brokers());
  const auto server = support::must(
      base::ScratchPostgres::start({"fsync=off", "max_replication_slots=30", "max_wal_senders=30", "timezone=UTC"}));
  support::must(server->create_database("shop"));
  support::Database shop(server->url("shop"));
  shop(
      R"(create table outbox (id uuid primary key, aggregatetype varchar(255) not null, aggregateid varchar(255), type text,
            payload jsonb, tenant int, body bytea, at timestamptz, local timestamp, urgent boolean);
          create table orders (id int primary key);
          create table items (id int primary key, order_id int not null, quantity int);
          alter table items replica identity full;
          create publication dbz_publication for all tables)");

  support::Waltide node;
  std::string pipeline = "sources:\n";
  auto connectors = routing_connectors();
  for (auto& [name, settings] : connectors) {
    settings.merge(debezium_settings(*server, name));
    base::Json config = base::Json::object();
    for (const auto& [key, value] : settings) config.set(key, value);
    config.set("slot.name", "our_" + name);
    config.set("publication.name", "our_" + name);
    shop(fmt::format("create publication our_{} for all tables", name));
    shop(fmt::format("select pg_create_logical_replication_slot('our_{}', 'pgoutput')", name));
    const base::Finished made =
        support::run_waltide({"init", "--from-debezium", node.write_pipeline(config.dump(), "c.json")});
    ASSERT_EQ(made.status, 0) << made.errors;
    pipeline += made.output.substr(made.output.find("sources:\n") + 9);
  }
  node.launch({"run", node.write_pipeline(pipeline)}, {"PGPASSWORD=" + password_of(*server)});
  for (const auto& [name, settings] : connectors) node.await_state(name, "streaming", base::Seconds(180));
  for (const auto& [name, settings] : connectors) connect.create(name, settings);
  const auto all_stream = [&] {
    return shop("select from pg_stat_replication where state = 'streaming'").size() == 2 * std::ssize(connectors);
  };
  ASSERT_TRUE(support::eventually(all_stream, base::Seconds(300)));

  write_business_events(shop);
  std::map<std::string, size_t> topics;
  for (const std::string start : {"outbox.event.", "json.", "schemas.", "bytes."})
    topics.insert({{start + "order", 14}, {start + "Customer-2", 1}});
  for (const std::string start : {"wrapped.", "bare."})
    topics.insert({{start + "public.orders", 2},
                   {start + "public.items", 9},
                   {start + "message", 1},
                   {start + "transaction", 6}});
  for (const auto& [topic, count] : topics) {
    const bool is_outbox = topic.ends_with(".order") || topic.ends_with("-2");
    std::vector<std::string> theirs;
    std::vector<std::string> ours;
    const auto are_whole = [&, &name = topic, least = count] {
      theirs = describe_records(broker.brokers(), name, is_outbox);
      ours = describe_records(node.brokers(), name, is_outbox);
      // Debezium also marks the transactions that have none of its tables.
      if (name.ends_with(".transaction")) {
        std::erase_if(theirs, [&](const std::string& line) {
          const size_t id = line.find(R"("id":")");
          const std::string xid = line.substr(id, line.find(':', id + 6) - id + 1);
          return std::ranges::none_of(ours, [&](const std::string& own) { return own.contains(xid); });
        });
      }
      return theirs.size() >= least && ours.size() >= least;
    };
    EXPECT_TRUE(support::eventually(are_whole, base::Seconds(60))) << topic;
    EXPECT_EQ(base::join(theirs, "\n"), base::join(ours, "\n")) << topic;
  }
}

}  // namespace
}  // namespace interop
