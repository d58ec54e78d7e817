#include <gmock/gmock.h>

#include "base/text/text.h"
#include "tests/interop/jobs/topic_reader.h"

namespace interop {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Not;

/// Writes a record in a transaction, and leaves that open.
constexpr const char* kAbandon = R"(
import os, sys, confluent_kafka
producer = confluent_kafka.Producer(
    {"bootstrap.servers": sys.argv[1], "transactional.id": "books", "transaction.timeout.ms": 900000})
producer.init_transactions()
producer.begin_transaction()
producer.produce("carts", "abandoned")
os._exit(producer.flush())
)";

TEST(KafkaTransactionsTool, ListsDescribesAndAborts) {
  rig::LocalCluster cluster(3);
  cluster.start();
  cluster.await_rest();
  cluster.create_topic({"carts"});
  const std::string brokers = cluster.brokers().brokers;
  const auto run = [&](const std::string& line) {
    Words words = {"--bootstrap-server", brokers};
    for (const std::string_view word : base::split(line, ' ')) words.emplace_back(word);
    const base::Finished finished = run_kafka_tool("TransactionsCommand", words);
    EXPECT_EQ(finished.status, 0) << line << "\n" << finished.errors;
    return finished.output;
  };
  const auto succeed = [](const Words& command, std::string_view input = {}) {
    const base::Finished finished = support::must(base::run_command({command}, input));
    EXPECT_EQ(finished.status, 0) << finished.errors;
  };
  const auto await_readable = [&](size_t records) {
    return support::eventually([&] { return read_text_topic(brokers, "carts").size() == records; }, kJobTimeout);
  };
  const Words abandon = {source_folder() / "build/venv/bin/python", "-c", kAbandon, brokers};
  const Words write = {"kcat", "-P", "-b", brokers, "-t", "carts"};

  succeed(abandon);
  succeed(write, "first\n");
  EXPECT_THAT(read_text_topic(brokers, "carts"), testing::IsEmpty());
  EXPECT_THAT(run("list"), ContainsRegex("books\\s+[123]\\s+[0-9]+\\s+Ongoing"));
  EXPECT_THAT(run("describe --transactional-id books"), ContainsRegex("0\\s+Ongoing\\s+900000\\s.*carts-0"));
  EXPECT_THAT(run("describe-producers --topic carts --partition 0"), ContainsRegex("[0-9]{13}\\s+0\\s*\n"));
  // Its coordinator knows of it, so it does not hang, however old it is.
  EXPECT_THAT(run("find-hanging --topic carts --partition 0 --max-transaction-timeout 0"),
              AllOf(ContainsRegex("^Topic"), Not(ContainsRegex("carts"))));
  run("abort --topic carts --partition 0 --start-offset 0");
  ASSERT_TRUE(await_readable(1));

  succeed(abandon);
  succeed(write, "second\n");
  run("forceTerminateTransaction --transactionalId books");
  ASSERT_TRUE(await_readable(2));
  EXPECT_THAT(read_text_topic(brokers, "carts"),
              testing::ElementsAre(TextRecord{0, 1, "", "first"}, TextRecord{0, 4, "", "second"}));
}

}  // namespace
}  // namespace interop
