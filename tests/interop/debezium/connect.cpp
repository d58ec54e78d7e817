#include "tests/interop/debezium/connect.h"

#include "base/files/whole_file.h"
#include "base/net/http_client.h"
#include "base/text/text.h"
#include "tests/interop/peers.h"
#include "tests/support/expect.h"

namespace interop {
namespace {

using base::Json;
using support::must;

constexpr base::Seconds kConnectTimeout{300};
constexpr const char* kJsonConverter = "org.apache.kafka.connect.json.JsonConverter";

base::HttpReply fetch(base::HttpRequest request) {
  const auto client = must(base::HttpClient::create(1, base::Seconds(120)));
  must(client->start(1, std::move(request)));
  for (;;) {
    if (auto ended = must(client->advance()); !ended.empty()) return std::move(ended.front().second);
    must(client->wait(base::now() + base::Millis(100)));
  }
}

void compile_sink(const std::filesystem::path& folder) {
  const base::Finished compiled = must(base::run_command(
      {{"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all,-path", "-Werror", "-cp",
        peer_folder("kafka") / "*", "-d", folder, source_folder() / "tests/interop/debezium/LineSink.java"}}));
  if (compiled.status != 0) throw std::runtime_error(compiled.errors);
  create_directories(folder / "META-INF/services");
  must(base::write_file(folder / "META-INF/services/org.apache.kafka.connect.sink.SinkConnector", "LineSink\n"));
}

}  // namespace

ConnectWorker::ConnectWorker(const std::string& brokers, bool with_sink)
    : folder_(must(base::TempDir::create("waltide-connect"))), listen_(must(base::reserve_loopback_address())) {
  const std::filesystem::path plugins = folder_.path() / "plugins";
  create_directory(plugins);
  create_directory_symlink(canonical(peer_folder("debezium")), plugins / "debezium");
  if (with_sink) compile_sink(plugins / "lines");
  std::string text = fmt::format(R"(bootstrap.servers={}
group.id=connect
listeners=http://{}
plugin.path={}
plugin.discovery=service_load
key.converter={}
value.converter={}
offset.flush.interval.ms=500
offset.storage.partitions=3
scheduled.rebalance.max.delay.ms=0
)",
                                 brokers, address(), plugins.string(), kJsonConverter, kJsonConverter);
  for (const char* kind : {"config", "offset", "status"}) {
    text += fmt::format("{0}.storage.topic=connect-{0}\n{0}.storage.replication.factor=1\n", kind);
  }
  const std::filesystem::path properties = folder_.path() / "connect.properties";
  const std::filesystem::path log = folder_.path() / "log";
  must(base::write_file(properties, text));
  const Words command = java_command("org.apache.kafka.connect.cli.ConnectDistributed", {properties},
                                     {"-Xmx512m", "-Duser.timezone=UTC"});
  process_.emplace(must(base::Process::start({command, {}, {}, log, log})));
}

ConnectWorker::~ConnectWorker() {
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    std::fputs(base::read_file(folder_.path() / "log").value_or("").c_str(), stdout);
  }
}

Json ConnectWorker::call(const std::string& method, const std::string& path, const Json& body) {
  base::HttpReply reply;
  const auto settled = [&] {
    reply = fetch({method,
                   "http://" + address() + path,
                   {{"Content-Type", "application/json"}},
                   body.is_null() ? "" : body.dump()});
    return reply.status / 100 == 2 || reply.status == 400 || process_->wait({});
  };
  if (!support::eventually(settled, kConnectTimeout) || reply.status / 100 != 2) {
    throw std::runtime_error(fmt::format("{} {}: {} {}{}", method, path, reply.status, reply.body, reply.failure));
  }
  return Json::parse(reply.body).value_or(Json());
}

void ConnectWorker::create(const std::string& name, const stream::Settings& settings) {
  Json config = Json::object();
  for (const auto& [key, value] : settings) config.set(key, value);
  call("PUT", "/connectors/" + name + "/config", config);
  Json tasks;
  const auto is = [&](std::string_view state) {
    return !tasks.items().empty() && tasks.items()[0]["state"].text() == state;
  };
  const auto settled = [&] {
    tasks = call("GET", "/connectors/" + name + "/status")["tasks"];
    return is("RUNNING") || is("FAILED");
  };
  if (!support::eventually(settled, kConnectTimeout) || !is("RUNNING"))
    throw std::runtime_error(name + ": " + tasks.dump());
}

std::string debezium_fixture(const std::string& name) {
  return must(base::read_file(source_folder() / "tests/interop/debezium" / name));
}

void make_changes(support::Database& database) {
  const std::string changes = debezium_fixture("changes.sql");
  for (const std::string_view line : base::split(base::trim(changes), '\n')) {
    if (!line.starts_with("--")) database(std::string(line));
  }
}

std::string password_of(const base::ScratchPostgres& server) {
  const std::string url = server.url();
  const size_t end = url.find('@');
  const size_t start = url.rfind(':', end) + 1;
  return url.substr(start, end - start);
}

stream::Settings debezium_settings(const base::ScratchPostgres& server, const std::string& name) {
  return {{"connector.class", "io.debezium.connector.postgresql.PostgresConnector"},
          {"database.hostname", server.address().host},
          {"database.port", std::to_string(server.address().port)},
          {"database.user", "postgres"},
          {"database.password", password_of(server)},
          {"database.dbname", "shop"},
          {"plugin.name", "pgoutput"},
          {"slot.name", name},
          {"topic.prefix", name},
          {"key.converter", kJsonConverter},
          {"value.converter", kJsonConverter},
          {"topic.creation.default.partitions", "3"},
          {"topic.creation.default.replication.factor", "1"}};
}

}  // namespace interop
