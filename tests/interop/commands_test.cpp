#include <gmock/gmock.h>

#include "base/text/text.h"
#include "schemas/table.h"
#include "tests/interop/any_broker.h"
#include "tests/interop/peers.h"

namespace interop {
namespace {

using base::Json;
using support::eventually;
using support::must;
using testing::HasSubstr;

/// The topic and group commands, with the same expectations of both brokers.
class Commands : public testing::TestWithParam<AnyBroker::Kind> {
 protected:
  Words command(const std::string& line) const {
    Words words = {support::waltide_program()};
    for (const std::string_view word : base::split(line, ' ')) words.emplace_back(word);
    words.insert(words.end(), {"--brokers", broker.brokers()});
    return words;
  }

  std::string run(const std::string& line, std::string_view input = {}) const {
    const base::Finished finished = must(base::run_command({command(line)}, input));
    EXPECT_EQ(finished.status, 0) << line << ": " << finished.errors;
    return finished.output;
  }

  Json json(const std::string& line) const { return must(Json::parse(run(line + " --json"))); }

  void expect_refusal(const std::string& line, const std::string& complaint, int status = 1,
                      std::string_view input = {}) const {
    const base::Finished finished = must(base::run_command({command(line)}, input));
    EXPECT_EQ(finished.status, status) << line;
    EXPECT_THAT(finished.errors, HasSubstr(complaint)) << line;
  }

  /// Kafka's brokers hear of a change a moment after it has been answered.
  void await(const std::string& line, const std::string& part) const {
    std::string output;
    const auto shows = [&] { return (output = must(base::run_command({command(line)})).output).contains(part); };
    EXPECT_TRUE(eventually(shows)) << line << " printed " << output;
  }

  void create(const std::string& topic, const std::string& flags = "--partitions 1") const {
    run(fmt::format("topic create {} {}", topic, flags));
    await("topic describe " + topic, "LEADER");
  }

  AnyBroker broker{GetParam()};
};

TEST_P(Commands, ManageATopicFromCreationToDeletion) {
  create("carts", "--partitions 2 --config retention.ms=60000 --config segment.ms=70000");
  EXPECT_EQ(run("topic list"), "TOPIC  PARTITIONS  REPLICAS\ncarts  2           1\n");
  run("topic produce carts --partition 1", "a\nb\n");
  EXPECT_EQ(json("topic describe carts").dump(),
            R"({"name":"carts","config":{"retention.ms":"60000","segment.ms":"70000"},"partitions":[)"
            R"({"partition":0,"leader":1,"replicas":[1],"in_sync":[1],"start":0,"end":0,"stale":false},)"
            R"({"partition":1,"leader":1,"replicas":[1],"in_sync":[1],"start":0,"end":2,"stale":false}]})");

  run("topic alter carts --config max.message.bytes=5000 --unset retention.ms --partitions 3");
  await("topic describe carts --json", R"("config":{"max.message.bytes":"5000","segment.ms":"70000"})");
  await("topic describe carts --json", R"({"partition":2,"leader":1)");
  expect_refusal("topic alter carts --partitions 2", "cannot shrink");
  expect_refusal("topic alter carts --config colour=red", "colour");
  expect_refusal("topic alter carts --unset retention.ms", "no setting retention.ms of its own");
  expect_refusal("topic alter carts", "nothing to alter", 2);
  expect_refusal("topic describe cart", "did you mean 'carts'?");
  expect_refusal("topic consume cart", "there is no topic 'cart'");

  create("_waltide.shop.marks");
  create("_waltide.shop.schemas");
  run("topic produce _waltide.shop.schemas --force", schemas::encode_schema({.name = {"public", "orders"},
                                                                             .version = 1,
                                                                             .topic = "shop.public.orders",
                                                                             .partitions = 1,
                                                                             .columns = {{"id", "integer"}}}));
  create("shop.public.orders");
  for (const char* line : {"topic delete shop.public.orders", "topic produce shop.public.orders",
                           "topic alter shop.public.orders --partitions 2", "topic delete _waltide.shop.marks"}) {
    expect_refusal(line, "belongs to a pipeline");
  }
  create("_waltide.registry");
  expect_refusal("topic delete _waltide.registry", "holds the schema registry");
  run("topic delete shop.public.orders --force --yes");
  EXPECT_EQ(json("topic delete carts --yes").dump(), R"({"deleted":"carts"})");
  await("topic list --json", "[]");
}

TEST_P(Commands, WriteAndReadRecordsWhole) {
  create("notes");
  EXPECT_EQ(run("topic produce notes --key-separator :: --header from=test", "k::v::w\n\ngone::\nraw::\xff\xfe"),
            "Wrote 3 records to topic notes\n");
  EXPECT_EQ(run("topic consume notes --to-end --key-separator ="), "k=v::w\ngone=\nraw=\xff\xfe\n");
  const Json tombstone = json("topic consume notes --offset 1 --count 1");
  EXPECT_EQ(tombstone["key"].text(), "gone");
  EXPECT_TRUE(tombstone["value"].is_null());
  EXPECT_EQ(tombstone["headers"].dump(), R"([{"name":"from","value":"test"}])");
  EXPECT_EQ(json("topic consume notes --offset 2 --to-end")["value"].dump(), R"({"base64":"//4="})");
  EXPECT_EQ(run("topic consume notes --since 1h --count 1"), "v::w\n");
  EXPECT_EQ(run("topic consume notes --since 2200-01-01T00:00:00Z --to-end"), "");
  expect_refusal("topic consume notes --offset 4", "give one from 0 to 3");
  expect_refusal("topic consume notes --partition 1", "has no partition 1");
  expect_refusal("topic produce notes --key-separator :", "1 records acknowledged: line 2 has no ':'", 1, "a:b\nc\n");

  std::string many;
  for (int number = 0; number < 50'000; ++number) many += fmt::format("{}\n", number);
  create("many", "--partitions 3");
  run("topic produce many --key same", many);
  EXPECT_TRUE(run("topic consume many --to-end") == many);

  create("small", "--config max.message.bytes=80");
  expect_refusal("topic produce small", "too large", 1, many.substr(0, 2000));
}

TEST_P(Commands, ShowAndMoveAGroupsOffsets) {
  create("carts", "--partitions 2");
  run("topic produce carts --partition 0", "a\nb\nc\n");
  EXPECT_EQ(run("topic consume carts --group reports --from-start --count 1"), "a\n");
  EXPECT_EQ(json("group describe reports")["partitions"].dump(),
            R"([{"topic":"carts","partition":0,"committed":1,"end":3,"lag":2,"member":null},)"
            R"({"topic":"carts","partition":1,"committed":null,"end":0,"lag":0,"member":null}])");
  EXPECT_EQ(run("group list"), "GROUP    STATE  MEMBERS  LAG\nreports  Empty  0        2\n");
  EXPECT_EQ(run("topic consume carts --group reports --to-end"), "b\nc\n");

  EXPECT_EQ(json("group seek reports --to start --dry-run").items().at(0).dump(),
            R"({"topic":"carts","partition":0,"from":3,"to":0})");
  const auto lag_after = [&](const std::string& flags) {
    run("group seek reports " + flags);
    return json("group describe reports")["lag"].integer();
  };
  EXPECT_EQ(lag_after("--to start --dry-run"), 0);
  EXPECT_EQ(lag_after("--to 2 --partition 0"), 1);
  EXPECT_EQ(lag_after("--to 1h"), 3);
  EXPECT_EQ(lag_after("--to end"), 0);
  expect_refusal("group seek reports --to 2", "partition 1 of topic carts has no offset 2");
  expect_refusal("group seek reports --to soon", "is no place", 2);
  expect_refusal("group seek fresh --to start", "add --topic");
  expect_refusal("group seek waltide.store.payment --to start --topic carts", "belongs to a pipeline");
  expect_refusal("group describe report", "did you mean 'reports'?");

  base::Process member = must(base::Process::start({command("topic consume carts --group reports")}));
  await("group describe reports --json", R"("host":"127.0.0.1","partitions":2)");
  expect_refusal("group seek reports --to start", "it has members");
  expect_refusal("group delete reports", "it has members");
  member.signal(SIGTERM);
  EXPECT_EQ(member.wait(base::Seconds(60)), 0);
  EXPECT_EQ(run("group delete reports"), "Deleted group reports\n");
  expect_refusal("group delete reports", "there is no such group");
}

TEST(QuickAutoCreation, IsAFlagOfTheNode) {
  support::Waltide node;
  EXPECT_EQ(support::run_waltide(node.with_flags({"serve", "--auto-create-topics", "perhaps"})).status, 2);
  node.launch({"serve", "--auto-create-topics", "true"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  EXPECT_EQ(must(base::run_command({{"kcat", "-P", "-b", node.brokers(), "-t", "fresh"}}, "first\n")).status, 0);
  EXPECT_EQ(support::run_waltide({"topic", "consume", "fresh", "--to-end", "--brokers", node.brokers()}).output,
            "first\n");
}

INSTANTIATE_TEST_SUITE_P(Quick, Commands, testing::Values(AnyBroker::Kind::kWaltide));
INSTANTIATE_TEST_SUITE_P(OnKafka, Commands, testing::Values(AnyBroker::Kind::kKafka));

}  // namespace
}  // namespace interop
