// Confluent's Python client reads what a source writes in Avro, and writes what Waltide reads.

#include "tests/e2e/rig.h"
#include "tests/interop/peers.h"
#include "tests/support/clients.h"
#include "tests/support/records.h"

namespace interop {
namespace {

using support::eventually;
using support::must;
using testing::HasSubstr;

class QuickAvroEvents : public e2e::Rig {
 protected:
  std::string confluent(const Words& arguments) {
    Words words = {source_folder() / "build/venv/bin/python", source_folder() / "tests/interop/python/avro_events.py",
                   node.brokers(), node.server() + "/registry"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    const base::Finished finished = must(base::run_command({words}));
    EXPECT_EQ(finished.status, 0) << finished.errors;
    return finished.output;
  }

  void serve(const std::string& topic, int32_t partitions) {
    node.launch({"serve"});
    ASSERT_TRUE(eventually([&] { return node.get("/registry/subjects").first == 200; }));
    const stream::NewTopic wanted{topic, partitions};
    must(support::rdkafka_client({node.brokers()}).create_topics({&wanted, 1}));
  }

  void await_log() {
    const std::string beat = source.value("insert into heartbeat default values returning pg_current_wal_insert_lsn()");
    ASSERT_TRUE(eventually([&] {
      return source.value("select bool_and(confirmed_flush_lsn > '" + beat + "') from pg_replication_slots") == "t";
    }));
  }
};

TEST_F(QuickAvroEvents, ConfluentsDeserializerReadsBothFormats) {
  source(
      R"(create table items (id int primary key, "a b" real, price numeric(6,2), any_scale numeric, day date, raw bytea,
                                grid int[], at point, small smallint not null))");
  node.launch({"run", node.write_pipeline(fmt::format(R"(sources:
  own: {{postgres: '{0}', encoding: avro, before: keys, messages: [audit]}}
  dbz: {{postgres: '{0}', encoding: avro, format: debezium, debezium: {{time.precision.mode: connect}},
        messages: [audit], transactions: true}})",
                                                      source_url))});
  node.await_state("own", "streaming");
  node.await_state("dbz", "streaming");
  source(R"(insert into items values (7, 'NaN', -12.34, 1.50, '2024-02-29', '\x00ff', '{1,NULL}', '(1,2)', -3);
            update items set grid = '{{1},{2}}'; delete from items; select pg_logical_emit_message(true, 'audit', 'hi'))");
  await_log();
  EXPECT_THAT(
      confluent({"read", "own.public.items"}),
      testing::AllOf(
          HasSubstr(R"({'id': 7} {'id': 'own-)"),
          HasSubstr(
              R"('after': {'id': 7, 'a_u0020b': nan, 'price': '-12.34', 'any_scale': '1.50', 'day': '2024-02-29', 'raw': b'\x00\xff', 'grid': [1, None], 'at': '(1,2)', 'small': -3})"),
          HasSubstr("'grid': '{{1},{2}}'"), HasSubstr("'op': 'd', 'unknown_before': ['a_u0020b', 'price', ")));
  EXPECT_THAT(
      confluent({"read", "dbz.public.items"}),
      testing::AllOf(
          HasSubstr(
              R"('after': {'id': 7, 'a_b': nan, 'price': Decimal('-12.34'), 'any_scale': {'scale': 1, 'value': b'\x0f'}, 'day': datetime.date(2024, 2, 29), 'raw': b'\x00\xff', 'grid': [1, None], 'at': {'x': 1.0, 'y': 2.0, )"),
          HasSubstr("'total_order': 3"), testing::EndsWith("{'id': 7} None\n")));
  EXPECT_THAT(confluent({"read", "own.message"}), HasSubstr("'prefix': 'audit', 'content': 'hi'"));
  EXPECT_THAT(confluent({"read", "dbz.message"}), HasSubstr("'message': {'prefix': 'audit', 'content': b'hi'}"));
  EXPECT_THAT(confluent({"read", "dbz.transaction"}),
              HasSubstr("{'data_collection': 'public.items', 'event_count': 3}"));
}

TEST_F(QuickAvroEvents, TailReadsWhatConfluentsSerializerWrites) {
  serve("carts", 1);
  confluent({"carts"});
  EXPECT_EQ(support::run_waltide({"tail", "carts", "--brokers", node.brokers(), "--from-start", "--count", "1"}).output,
            R"({"id":"00000000-0000-0000-0000-000000000001","total":-12345678901234567890123.45,)"
            R"("at":"1969-07-20T20:17:40.0005Z","day":"2024-02-29","state":"PAID","items":{"é":[0.1,null,"Infinity"]},)"
            R"("parent":null})"
            "\n");
}

TEST_F(QuickAvroEvents, KeysOfATopicThatIsTakenOverHaveTheBytesAndPartitionsOfConfluentsSerializer) {
  source("create table items (id serial, region text, price numeric(6,2) not null, primary key (id, region))");
  serve("old.public.items", 7);
  confluent({"connector", "1", "-2", "300", "2000000000"});
  stop();
  node.launch(
      {"run",
       node.write_pipeline(fmt::format(
           "sources:\n  old: {{postgres: '{}', format: debezium, encoding: avro, debezium: {{continue_topics: true}}}}",
           source_url))});
  node.await_state("old", "streaming");
  source("insert into items select unnest('{1,-2,300,2000000000}'::int[]), 'é', 2.5");
  await_log();
  std::map<std::pair<int32_t, std::string>, int> counts;
  for (const support::RawRecord& record : support::read_raw_topic(node.brokers(), "old.public.items"))
    ++counts[{record.partition, record.key.value()}];
  EXPECT_THAT(counts, testing::AllOf(testing::SizeIs(4), testing::Each(testing::Pair(testing::_, 2))));
  EXPECT_THAT(confluent({"read", "old.public.items"}),
              HasSubstr("{'id': 300, 'region': 'é', 'price': Decimal('2.50')}"));
}

}  // namespace
}  // namespace interop
