#include "tests/interop/apache_kafka.h"

#include "base/files/whole_file.h"
#include "tests/interop/peers.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace interop {
namespace {

using support::must;

/// It warns at length that it cannot catch signals.
constexpr const char* kQuietStart = "-Dorg.slf4j.simpleLogger.log.kafka.Kafka$=error";

std::string replaced(std::string text, std::string_view mark, uint16_t port) {
  for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark)) {
    text.replace(at, mark.size(), std::to_string(port));
  }
  return text;
}

}  // namespace

ApacheKafka::ApacheKafka(const stream::Settings& settings)
    : folder_(must(base::TempDir::create("waltide-kafka"))), listen_(must(base::reserve_loopback_address())) {
  stream::Settings all = settings;
  all.insert({
      {"process.roles", "broker,controller"},
      {"node.id", "1"},
      {"log.dirs", folder_.path() / "data"},
      {"listeners", "PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}"},
      {"advertised.listeners", "PLAINTEXT://127.0.0.1:{port}"},
      {"controller.listener.names", "CONTROLLER"},
      {"controller.quorum.voters", "1@127.0.0.1:{controller}"},
      {"offsets.topic.replication.factor", "1"},
      {"offsets.topic.num.partitions", "1"},
      {"transaction.state.log.replication.factor", "1"},
      {"transaction.state.log.min.isr", "1"},
      {"transaction.state.log.num.partitions", "1"},
      {"transaction.abort.timed.out.transaction.cleanup.interval.ms", "200"},
      {"group.initial.rebalance.delay.ms", "0"},
      {"log.cleaner.dedupe.buffer.size", "4194304"},
  });
  std::string text;
  for (const auto& [name, value] : all) text += fmt::format("{}={}\n", name, value);
  text = replaced(replaced(text, "{port}", listen_.port), "{controller}", must(base::reserve_loopback_address()).port);
  must(base::write_file(properties(), text));
  const base::Finished formatted = run_kafka_tool(
      "kafka.tools.StorageTool", {"format", "--cluster-id", "d2FsdGlkZS1pbnRlcm9wIQ", "--config", properties()});
  if (formatted.status != 0) throw std::runtime_error("cannot format Kafka's folder: " + formatted.errors);
  start();
}

ApacheKafka::~ApacheKafka() {
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0 || std::getenv("WALTIDE_LOG") != nullptr) {
    std::fputs(log().c_str(), stdout);
  }
}

void ApacheKafka::start() {
  const std::filesystem::path file = folder_.path() / "log";
  process_.emplace(
      must(base::Process::start({java_command("kafka.Kafka", {properties()}, {kQuietStart}), {}, {}, file, file})));
  // It takes requests only once its controller has let it lead.
  const auto admin = support::rdkafka_client(cluster()).with_timeout(base::Seconds(1));
  const auto settled = [&] { return admin.topics() || process_->wait({}); };
  if (!support::eventually(settled, base::Seconds(180)) || process_->wait({})) {
    throw std::runtime_error("Kafka did not start:\n" + log());
  }
}

std::string ApacheKafka::log() const { return base::read_file(folder_.path() / "log").value_or(""); }

}  // namespace interop
