#include "tests/bench/capture/readers.h"

#include <httplib.h>

#include "base/files/whole_file.h"
#include "tests/bench/support/measure.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace bench {
namespace {

using base::Json;
using support::Database;
using support::must;

class WaltideRun : public Capturer {
 public:
  explicit WaltideRun(std::string before) : before_(std::move(before)) {}

  void prepare(Database& source) override {
    node_.emplace();
    file_ = node_->write_pipeline(
        fmt::format("sources: {{shop: {{postgres: '{}', before: {}}}}}", source.url(), before_), before_ + ".yaml");
    start();
    node_->await_state("shop", "streaming", kWaitTimeout);
    stop();
  }

  void start() override { node_->launch({"run", file_}); }
  void stop() override { node_->end(); }
  [[nodiscard]] support::BrokerList cluster() const override { return {node_->brokers()}; }
  [[nodiscard]] std::string prefix() const override { return "shop"; }
  [[nodiscard]] std::vector<pid_t> processes() const override { return {node_->pid()}; }
  [[nodiscard]] bool is_resident() const override { return false; }

 private:
  std::string before_;
  std::string file_;
  std::optional<support::Waltide> node_;
};

class DebeziumConnector : public Capturer {
 public:
  DebeziumConnector(const DebeziumStack& stack, bool tuned) : stack_(stack), tuned_(tuned) {}

  void prepare(Database& source) override {
    static int connectors = 0;
    name_ = fmt::format("shop{}", ++connectors);
    const std::string& url = source.url();
    const size_t password = url.find(':', url.find("//")) + 1;
    config_ = Json::object({{"connector.class", "io.debezium.connector.postgresql.PostgresConnector"},
                            {"database.hostname", "127.0.0.1"},
                            {"database.port", source.value("show port")},
                            {"database.user", source.value("select current_user")},
                            {"database.password", url.substr(password, url.find('@') - password)},
                            {"database.dbname", source.value("select current_database()")},
                            {"plugin.name", "pgoutput"},
                            {"publication.name", "peer"},
                            {"slot.name", name_},
                            {"topic.prefix", name_},
                            {"snapshot.mode", "no_data"}});
    if (tuned_) {
      for (const auto& [key, value] :
           stream::Settings{{"max.batch.size", "16384"},
                            {"max.queue.size", "65536"},
                            {"poll.interval.ms", "5"},
                            {"key.converter", "org.apache.kafka.connect.json.JsonConverter"},
                            {"key.converter.schemas.enable", "false"},
                            {"value.converter", "org.apache.kafka.connect.json.JsonConverter"},
                            {"value.converter.schemas.enable", "false"},
                            {"producer.override.batch.size", "524288"},
                            {"producer.override.linger.ms", "1"},
                            {"producer.override.compression.type", "lz4"}}) {
        config_.set(key, value);
      }
    }
    stack_.call("PUT", path() + "/config", config_);
    const std::string streams = fmt::format(
        "select from pg_replication_slots, pg_stat_replication where slot_name = '{}' and pid = active_pid and state = "
        "'streaming'",
        name_);
    await("Debezium's slot", [&] { return !source(streams).empty(); });
    stop();
    await("Debezium to stop", [&] { return source(streams).empty(); });
  }

  void start() override { stack_.call("PUT", path() + "/config", config_); }
  void stop() override { stack_.call("DELETE", path()); }
  [[nodiscard]] support::BrokerList cluster() const override { return stack_.kafka().cluster(); }
  [[nodiscard]] std::string prefix() const override { return name_; }
  [[nodiscard]] std::vector<pid_t> processes() const override {
    return {stack_.worker(), stack_.kafka().processes()[0]};
  }
  [[nodiscard]] bool is_resident() const override { return true; }

 private:
  [[nodiscard]] std::string path() const { return "/connectors/" + name_; }

  const DebeziumStack& stack_;
  bool tuned_;
  std::string name_;
  Json config_;
};

}  // namespace

std::unique_ptr<Capturer> make_waltide(const std::string& before) { return std::make_unique<WaltideRun>(before); }

DebeziumStack::DebeziumStack()
    : kafka_(Brokers::start(Brokers::Kind::kKafka, 1)),
      folder_(must(base::TempDir::create("waltide-connect"))),
      rest_(must(base::reserve_loopback_address())) {
  const std::filesystem::path& folder = folder_.path();
  create_directory(folder / "plugins");
  create_directory_symlink(canonical(peer_folder("debezium")), folder / "plugins/debezium");
  write_properties(folder / "worker.properties", {{"bootstrap.servers", kafka_->cluster().brokers},
                                                  {"listeners", "http://" + rest_.text()},
                                                  {"plugin.path", folder / "plugins"},
                                                  {"plugin.discovery", "service_load"},
                                                  {"offset.storage.file.filename", folder / "offsets"},
                                                  {"key.converter", "org.apache.kafka.connect.json.JsonConverter"},
                                                  {"value.converter", "org.apache.kafka.connect.json.JsonConverter"}});
  worker_.emplace(
      must(base::Process::start(java_server({"-Xms256M", "-Xmx2G"}, "org.apache.kafka.connect.cli.ConnectStandalone",
                                            folder / "worker.properties", folder / "log"))));
  await("Kafka Connect", [&] {
    if (worker_->wait({})) throw std::runtime_error("Kafka Connect has ended");
    const httplib::Result answer = httplib::Client("http://" + rest_.text()).Get("/connectors");
    return answer && answer->status == 200;
  });
}

DebeziumStack::~DebeziumStack() {
  if (std::uncaught_exceptions() > 0) std::fputs(base::read_file(folder_.path() / "log").value_or("").c_str(), stderr);
}

std::unique_ptr<Capturer> DebeziumStack::make_connector(bool tuned) {
  return std::make_unique<DebeziumConnector>(*this, tuned);
}

Json DebeziumStack::call(const std::string& method, const std::string& path, const Json& body) const {
  httplib::Client client("http://" + rest_.text());
  client.set_read_timeout(base::Seconds(120));
  const httplib::Result answer =
      method == "PUT" ? client.Put(path, body.dump(), "application/json") : client.Delete(path);
  if (!answer || answer->status >= 300)
    throw std::runtime_error(fmt::format("Connect refused {} {}: {}", method, path, answer ? answer->body : ""));
  return Json::parse(answer->body).value_or(Json());
}

}  // namespace bench
