#include "tests/bench/support/brokers.h"

#include <algorithm>
#include <deque>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/bench/support/measure.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace bench {
namespace {

using stream::Settings;
using support::must;

std::vector<std::string> reserve_voters(int nodes) {
  std::vector<std::string> voters;
  for (int id = 1; id <= nodes; ++id)
    voters.push_back(fmt::format("{}@{}", id, must(base::reserve_loopback_address()).text()));
  return voters;
}

std::string address_of(const std::string& voter) { return voter.substr(voter.find('@') + 1); }

using Processes = std::vector<std::optional<base::Process>>;

std::vector<pid_t> pids_of(const Processes& processes) {
  std::vector<pid_t> all(processes.size());
  std::ranges::transform(processes, all.begin(), [](const auto& process) { return process->pid(); });
  return all;
}

class WaltideNodes : public Brokers {
 public:
  WaltideNodes(int nodes, std::string program)
      : program_(std::move(program)), nodes_(nodes), voters_(reserve_voters(nodes)), processes_(nodes) {}

  void kill_node(int index) override { processes_.at(index).reset(); }

  [[nodiscard]] std::vector<pid_t> processes() const override { return pids_of(processes_); }

 private:
  void launch(int index) override {
    std::vector<std::string> words = {program_, "serve"};
    if (nodes_.size() > 1) {
      words.insert(words.end(), {"--node-id", std::to_string(index + 1), "--cluster-listen", address_of(voters_[index]),
                                 "--voters", base::join(voters_, ",")});
    }
    const support::Waltide& node = nodes_.at(index);
    const std::string log = node.data_dir() + ".log";
    processes_.at(index).emplace(must(base::Process::start({node.with_flags(words), {}, {}, log, log})));
  }

  [[nodiscard]] std::vector<std::string> addresses() const override {
    std::vector<std::string> all;
    all.reserve(nodes_.size());
    for (const support::Waltide& node : nodes_) all.push_back(node.brokers());
    return all;
  }

  std::string program_;
  std::deque<support::Waltide> nodes_;  ///< For their folders and ports.
  std::vector<std::string> voters_;
  Processes processes_;
};

class KafkaNodes : public Brokers {
 public:
  KafkaNodes(int nodes, bool syncs) : processes_(nodes) {
    const std::vector<std::string> voters = reserve_voters(nodes);
    for (int index = 0; index < nodes; ++index) {
      const std::string& address = addresses_.emplace_back(must(base::reserve_loopback_address()).text());
      write_properties(
          file(index, "properties"),
          {{"process.roles", "broker,controller"},
           {"node.id", std::to_string(index + 1)},
           {"log.dirs", file(index, "data")},
           {"listeners", fmt::format("PLAINTEXT://{},CONTROLLER://{}", address, address_of(voters[index]))},
           {"controller.listener.names", "CONTROLLER"},
           {"controller.quorum.voters", base::join(voters, ",")},
           {"log.flush.interval.messages", std::to_string(syncs ? 1 : INT64_MAX)},
           {"transaction.state.log.replication.factor", std::to_string(nodes)},
           {"transaction.state.log.min.isr", std::to_string(std::min(nodes, 2))},
           {"offsets.topic.replication.factor", std::to_string(nodes)}});
      base::Command format = java_server({"-XX:TieredStopAtLevel=1"}, "kafka.tools.StorageTool", "format", {});
      format.arguments.insert(format.arguments.end(),
                              {"--cluster-id", "d2FsdGlkZS1iZW5jaG1hcg", "--config", file(index, "properties")});
      run_to_success(format);
    }
  }

  void kill_node(int index) override { processes_.at(index).reset(); }

  [[nodiscard]] std::vector<pid_t> processes() const override { return pids_of(processes_); }

 private:
  [[nodiscard]] std::string file(int index, std::string_view ending) const {
    return folder_.path() / fmt::format("{}.{}", index, ending);
  }

  void launch(int index) override {
    processes_.at(index).emplace(must(base::Process::start(
        java_server({"-Xms1G", "-Xmx1G"}, "kafka.Kafka", file(index, "properties"), file(index, "log")))));
  }

  [[nodiscard]] std::vector<std::string> addresses() const override { return addresses_; }

  base::TempDir folder_ = must(base::TempDir::create("waltide-kafka"));
  std::vector<std::string> addresses_;
  Processes processes_;
};

}  // namespace

std::unique_ptr<Brokers> Brokers::start(Kind kind, int nodes) {
  std::unique_ptr<Brokers> brokers;
  if (kind == Kind::kKafka || kind == Kind::kKafkaWithFsync) {
    brokers = std::make_unique<KafkaNodes>(nodes, kind == Kind::kKafkaWithFsync);
  } else {
    brokers =
        std::make_unique<WaltideNodes>(nodes, kind == Kind::kWaltide ? support::waltide_program() : earlier_waltide());
  }
  for (int index = 0; index < nodes; ++index) brokers->launch(index);
  for (int index = 0; index < nodes; ++index) brokers->await_node(index);
  return brokers;
}

void Brokers::start_node(int index) {
  launch(index);
  await_node(index);
}

void Brokers::await_node(int index) const {
  // A new client each time, since one that has been refused waits before it tries again.
  await("a broker", [&] {
    return support::rdkafka_client({addresses()[index]}).with_timeout(base::Millis(40)).topics().has_value();
  });
}

support::BrokerList Brokers::cluster() const { return {base::join(addresses(), ",")}; }

const char* earlier_waltide() { return std::getenv("WALTIDE_BENCH_EARLIER"); }

void create_topic(const Brokers& brokers, const stream::NewTopic& topic) {
  const auto admin = support::rdkafka_client(brokers.cluster()).with_timeout(base::Seconds(30));
  must(admin.create_topics({&topic, 1}));
  stream::Offsets ends;
  for (int32_t partition = 0; partition < topic.partitions; ++partition)
    ends[{topic.name, partition}] = stream::kLatest;
  await("the topic's leaders", [&] { return admin.offsets_at(ends).has_value(); });
}

base::Command java_server(const std::vector<std::string>& heap, const std::string& main_class,
                          const std::string& properties, const std::filesystem::path& log) {
  // Without -Xrs a JVM survives the SIGQUIT that a crashed driver sends its children.
  base::Command command{.arguments = {"java", "-Xrs", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
                                      "-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
                                      "-XX:MaxInlineLevel=15", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"},
                        .output = log,
                        .errors = log};
  command.arguments.insert(command.arguments.end(), heap.begin(), heap.end());
  command.arguments.insert(command.arguments.end(), {"-cp", peer_folder("kafka") / "*", main_class, properties});
  return command;
}

std::filesystem::path peer_folder(const std::string& name) {
  return std::filesystem::path(support::waltide_program()).parent_path().parent_path() / "peers" / name;
}

void write_properties(const std::filesystem::path& file, const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text += fmt::format("{}={}\n", name, value);
  must(base::write_file(file, text));
}

}  // namespace bench
