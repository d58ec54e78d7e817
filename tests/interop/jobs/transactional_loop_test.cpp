#include <gmock/gmock.h>

#include "base/files/whole_file.h"
#include "tests/interop/jobs/number_feed.h"
#include "tests/interop/jobs/topic_reader.h"

/// Each library has the same loop, which is run as LOOP BROKERS GROUP_PROTOCOL TRANSACTIONAL_ID TIMEOUT_MS FOLDER.
///
/// It reads "numbers" in the group "loops". One transaction writes each number's double to the same partition of
/// "doubles", writes its square to the next partition of "squares", and commits the offsets. Every fourth writes
/// "aborted" as the values, aborts, and reads those numbers again. The loop prints "committed" or "aborted" for each,
/// and "failed" where the library makes it abort. It prints "fenced" and ends when another has taken its id.
///
/// A transaction that is to commit has the stages "written" and then "offsets-sent". While FOLDER has a file of a
/// stage's name, the loop waits there, which it reports as "paused".
namespace interop {
namespace {

using support::must;

struct LoopLibrary {
  const char* name;
  Words (*command)();
  const char* group_protocol = "classic";
};

Words python_loop(const std::string& interpreter) {
  return {interpreter, "-u", source_folder() / "tests/interop/python/transactional_loop.py"};
}
Words debian_loop() { return python_loop("/usr/bin/python3"); }
Words newest_loop() { return python_loop(source_folder() / "build/venv/bin/python"); }
Words java_loop() { return own_java_command("TransactionalLoop"); }
Words franz_loop() { return {peer_folder("go") / "loop"}; }

/// One process of a library's loop.
class Loop {
 public:
  Loop(const LoopLibrary& library, const std::string& brokers, const std::string& id, base::Millis timeout)
      : job([&] {
          Words words = library.command();
          words.insert(words.end(),
                       {brokers, library.group_protocol, id, std::to_string(timeout.count()), folder_.path()});
          return words;
        }()) {}

  /// Until it has committed and aborted some more.
  void await_transactions() {
    const size_t commits = job.count("committed") + 3;
    const size_t aborts = job.count("aborted") + 1;
    job.await("more transactions", [&] { return job.count("committed") >= commits && job.count("aborted") >= aborts; });
  }

  /// Freezes it in an open transaction, so that the group takes it for dead.
  void freeze_at(const std::string& stage) {
    const size_t pauses = job.count("paused");
    must(base::write_file(pause_ = folder_.path() / stage, ""));
    job.await("a pause", [&] { return job.count("paused") > pauses; });
    job.signal(SIGSTOP);
  }

  /// Gives the outcome of the transaction that it was frozen in.
  std::string thaw() {
    const size_t before = job.lines().size();
    remove(pause_);
    job.signal(SIGCONT);
    EXPECT_TRUE(support::eventually([&] { return job.lines().size() > before; }, kJobTimeout));
    return job.lines().at(before);
  }

 private:
  base::TempDir folder_ = must(base::TempDir::create("waltide-loop"));
  std::filesystem::path pause_;

 public:
  Job job;
};

class TransactionalLoop : public testing::TestWithParam<LoopLibrary> {
 protected:
  TransactionalLoop() {
    for (rig::Node& node : cluster.nodes) {
      node.flags.insert(node.flags.end(), {"--group-session-timeout", "3s", "--group-heartbeat-interval", "300ms"});
    }
    cluster.start();
    cluster.await_rest();
    for (const char* topic : {"numbers", "doubles", "squares"}) cluster.create_topic({topic, 3});
    cluster.await_rest();
    doubles.emplace(brokers, "doubles");
    squares.emplace(brokers, "squares");
    feed = feed_numbers(cluster.brokers());
  }

  [[nodiscard]] std::unique_ptr<Loop> start(const std::string& id, base::Millis timeout = kJobTimeout * 2) const {
    auto loop = std::make_unique<Loop>(GetParam(), brokers, id, timeout);
    loop->await_transactions();
    return loop;
  }

  void await_progress(Loop& loop) const {
    loop.await_transactions();
    doubles->await_more(loop.job, 3);
    squares->await_more(loop.job, 3);
  }

  /// Each number must have had its two results once, and in order.
  void expect_exact_results(Loop& loop) {
    feed = {};
    const TextRecords numbers = read_text_topic(brokers, "numbers");
    const auto admin = support::rdkafka_client(cluster.brokers()).with_timeout(kJobTimeout);
    loop.job.await("the group's offsets to reach the end", [&] {
      size_t done = 0;
      for (const auto& [partition, commit] : must(admin.committed("loops"))) done += commit.offset;
      return done == numbers.size() && doubles->records().size() >= done && squares->records().size() >= done;
    });

    using Values = std::map<int32_t, Words>;
    Values expected_doubles;
    Values expected_squares;
    for (const TextRecord& record : numbers) {
      const int64_t number = std::stoll(record.value);
      expected_doubles[record.partition].push_back(std::to_string(2 * number));
      expected_squares[(record.partition + 1) % 3].push_back(std::to_string(number * number));
    }
    const auto values_of = [](const TextRecords& records) {
      Values values;
      for (const TextRecord& record : records) values[record.partition].push_back(record.value);
      return values;
    };
    EXPECT_EQ(values_of(doubles->final_records()), expected_doubles);
    EXPECT_EQ(values_of(squares->final_records()), expected_squares);
    EXPECT_THAT(read_text_topic(brokers, "doubles", Isolation::kReadUncommitted),
                testing::Contains(testing::Field(&TextRecord::value, "aborted")));
  }

  rig::LocalCluster cluster{3};
  const std::string brokers = cluster.brokers().brokers;
  std::optional<TopicFollower> doubles;
  std::optional<TopicFollower> squares;
  std::jthread feed;
};

class LoopFencing : public TransactionalLoop {};

TEST_P(LoopFencing, ASuccessorAbortsTheOpenTransactionAndFencesItsOwner) {
  const auto zombie = start("books");
  zombie->freeze_at("offsets-sent");
  const auto successor = start("books");
  await_progress(*successor);
  EXPECT_EQ(zombie->thaw(), "fenced");
  expect_exact_results(*successor);
}

TEST_P(TransactionalLoop, IsExactThroughKillsOfBrokersAndOfItself) {
  auto loop = start("books");
  kill_each_node(cluster, [&] { cluster.start(); }, [&] { await_progress(*loop); });

  // An open transaction outlives its producer and all of the brokers.
  loop->freeze_at("offsets-sent");
  loop.reset();
  for (rig::Node& node : cluster.nodes) node.end(SIGKILL);
  cluster.start();
  loop = start("books");
  await_progress(*loop);
  expect_exact_results(*loop);
}

TEST_P(TransactionalLoop, IsExactWhenAnotherIdTakesOverThePartitions) {
  const auto steady = start("steady");

  // A member that the group has dropped must not commit what the new owner has done again.
  auto other = start("other");
  other->freeze_at("written");
  const auto admin = support::rdkafka_client(cluster.brokers()).with_timeout(kJobTimeout);
  steady->job.await("the group to drop a member",
                    [&] { return must(admin.describe_group("loops")).members.size() == 1; });
  steady->await_transactions();
  EXPECT_EQ(other->thaw(), "failed");
  await_progress(*other);
  other.reset();

  // Nobody takes the id after this process, so only its timeout frees the offsets and the readers.
  other = start("other", base::Seconds(20));
  other->freeze_at("offsets-sent");
  other.reset();
  await_progress(*steady);
  expect_exact_results(*steady);
}

std::string loop_name(const testing::TestParamInfo<LoopLibrary>& info) { return info.param.name; }

const LoopLibrary kDebianLoop{"DebianLibrdkafka", debian_loop};
const std::vector<LoopLibrary> kOtherLoops = {
    {"NewestLibrdkafka", newest_loop},
    {"Java", java_loop},
    {"FranzGo", franz_loop},
    {"NewestLibrdkafkaInAConsumerGroup", newest_loop, "consumer"},
    {"JavaInAConsumerGroup", java_loop, "consumer"},
    {"FranzGoInAConsumerGroup", franz_loop, "consumer"},
};

INSTANTIATE_TEST_SUITE_P(Quick, LoopFencing, testing::Values(kDebianLoop), loop_name);
INSTANTIATE_TEST_SUITE_P(Rest, LoopFencing, testing::ValuesIn(kOtherLoops), loop_name);
INSTANTIATE_TEST_SUITE_P(Debian, TransactionalLoop, testing::Values(kDebianLoop), loop_name);
INSTANTIATE_TEST_SUITE_P(Rest, TransactionalLoop, testing::ValuesIn(kOtherLoops), loop_name);

}  // namespace
}  // namespace interop
