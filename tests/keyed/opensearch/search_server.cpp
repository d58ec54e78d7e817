#include "tests/keyed/opensearch/search_server.h"

#include <unistd.h>

#include <csignal>
#include <fstream>

#include "base/files/whole_file.h"
#include "base/net/http_client.h"
#include "base/net/url.h"
#include "base/text/text.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace keyed_tests {
namespace {

namespace fs = std::filesystem;
using base::Json;
using support::must;

constexpr const char* kClusterName = "waltide-test";
/// With -Xrs it ends on the SIGQUIT that it gets if the test crashes.
const std::vector<std::string> kJavaOptions = {"-Xms512m",         "-Xmx512m",        "-Xrs", "-XX:TieredStopAtLevel=1",
                                               "-XX:+UseSerialGC", "-XX:-UsePerfData"};

std::string segment(std::string_view name) {
  std::string path = "/";
  base::append_percent_encoded(path, name);
  return path;
}

/// The server refuses to run as root, and another user may be unable to enter the folder that it is installed in.
void link_or_copy(const fs::path& from, const fs::path& to) {
  using enum fs::copy_options;
  if (base::run_command({.arguments = {"cp", "-al", from, to}}).value_or(base::Finished{1}).status == 0) return;
  fs::remove_all(to);
  fs::copy(from, to, recursive | copy_symlinks);
}

}  // namespace

SearchServer::SearchServer(SearchOptions options)
    : options_(std::move(options)), folder_(must(base::TempDir::create("waltide-search"))) {
  const char* running = std::getenv(is_opensearch() ? "WALTIDE_TEST_OPENSEARCH" : "WALTIDE_TEST_ELASTICSEARCH");
  if (running == nullptr || !options_.settings.empty() || options_.certificates != nullptr) {
    address_ = must(base::reserve_loopback_address());
    install();
    start();
    return;
  }
  address_ = must(base::Address::parse(running));
  if (!base::is_loopback(address_.host) || call("GET", "/_cluster/health")["cluster_name"].text() != kClusterName)
    throw std::runtime_error("a running server must be on loopback, and its cluster be called waltide-test");
  wipe();
  send("DELETE", "/_index_template/test-*");
}

std::string SearchServer::url() const {
  return (options_.certificates == nullptr ? "http://" : "https://admin:s3cret%40%2F%3A@") + address_.text();
}

void SearchServer::install() {
  const char* other = std::getenv("WALTIDE_TEST_OPENSEARCH_HOME");
  const fs::path conda = other != nullptr ? fs::path(other) : support::source_path("build/peers/opensearch");
  const fs::path packaged =
      is_opensearch() ? conda / "libexec/opensearch" : support::source_path("build/peers/elasticsearch/home");
  if (!fs::exists(packaged)) throw std::runtime_error(fmt::format("run `scripts/peers {}` first", kind()));
  const fs::path& home = folder_.path();
  fs::permissions(home, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  for (const char* name : {"config", "data", "logs", "modules", "plugins", "snapshots", "tmp"}) {
    fs::create_directory(home / name);
    fs::permissions(home / name, fs::perms::all);
  }
  link_or_copy(conda / "lib", home / "runtime");
  for (const char* part : {"bin", "lib", "agent", "modules/transport-netty4", "modules/apm", "modules/x-pack-core",
                           "modules/x-pack-security"}) {
    if (fs::exists(packaged / part)) link_or_copy(packaged / part, home / part);
  }
  std::ofstream(home / "config/log4j2.properties") << "appender.out.type=Console\nappender.out.name=out\nrootLogger."
                                                      "level=warn\nrootLogger.appenderRef.out.ref=out\n";
  std::ofstream(home / "config/jvm.options") << base::join(kJavaOptions, "\n") << "\n-Djava.io.tmpdir=${ES_TMPDIR}\n";
  const fs::path file = home / "config" / (kind() + ".yml");
  std::ofstream(file) << fmt::format(
      "cluster.name: {}\ndiscovery.type: single-node\nnetwork.host: {}\nhttp.port: {}\ntransport.port: {}\n"
      "cluster.routing.allocation.disk.threshold_enabled: false\naction.destructive_requires_name: false\n"
      "path.repo: {}\n{}\n",
      kClusterName, address_.host, address_.port, must(base::reserve_loopback_address()).port, snapshot_folder(),
      options_.settings);
  if (!is_opensearch()) std::ofstream(file, std::ios::app) << set_up_security();
}

std::string SearchServer::set_up_security() {
  if (options_.certificates == nullptr) return "xpack.security.enabled: false\n";
  const fs::path config = folder_.path() / "config";
  std::ofstream(config / "cert.pem") << must(base::read_file(options_.certificates->cert()));
  std::ofstream(config / "key.pem") << must(base::read_file(options_.certificates->key()));
  for (const char* name : {"users", "users_roles", "roles.yml"}) std::ofstream(config / name).flush();
  base::Command add =
      command({folder_.path() / "bin/elasticsearch-users", "useradd", "admin", "-p", "s3cret@/:", "-r", "superuser"});
  add.user.clear();
  const base::Finished added = must(base::run_command(std::move(add)));
  if (added.status != 0) throw std::runtime_error("cannot add a user: " + added.output + added.errors);
  // This distribution cannot make the index that users, roles and API keys are otherwise kept in.
  const std::string admin = must(base::read_file(config / "users"));
  for (const auto& [user, role] : options_.roles) {
    std::ofstream(config / "users", std::ios::app) << user << admin.substr(admin.find(':'));
    std::ofstream(config / "users_roles", std::ios::app) << user << ":" << user << "\n";
    std::ofstream(config / "roles.yml", std::ios::app) << user << ": " << role << "\n";
  }
  return "xpack.security.enabled: true\n"
         "xpack.security.http.ssl: {enabled: true, certificate: cert.pem, key: key.pem}\n";
}

base::Command SearchServer::command(std::vector<std::string> arguments) const {
  const std::string home = folder_.path();
  return {.arguments = std::move(arguments),
          .environment = {"ES_JAVA_HOME=" + home + "/runtime/jvm", "ES_TMPDIR=" + home + "/tmp",
                          "CLI_JAVA_OPTS=-Xrs -XX:TieredStopAtLevel=1"},
          .output = home + "/output",
          .errors = home + "/output",
          .user = ::geteuid() == 0 ? "nobody" : ""};
}

void SearchServer::start() {
  const std::string home = folder_.path();
  std::vector<std::string> arguments = {home + "/bin/elasticsearch"};
  if (is_opensearch()) {
    // Its own script would start Java three more times.
    arguments = {home + "/runtime/jvm/bin/java",
                 fs::exists(home + "/agent") ? "-javaagent:" + home + "/agent/opensearch-agent.jar"
                                             : "-Djava.security.manager=allow",
                 "-Djava.io.tmpdir=" + home + "/tmp",
                 "-Dlog4j2.disable.jmx=true",
                 "-Dopensearch.path.home=" + home,
                 "-Dopensearch.path.conf=" + home + "/config",
                 "-Dopensearch.distribution.type=tar",
                 "-cp",
                 home + "/lib/*",
                 "org.opensearch.bootstrap.OpenSearch"};
    arguments.insert(arguments.begin() + 1, kJavaOptions.begin(), kJavaOptions.end());
  }
  process_.emplace(must(base::Process::start(command(std::move(arguments)))));
  const auto has_ended = [&] { return process_->wait(base::Millis(0)).has_value(); };
  const auto is_ready = [&] { return send("GET", "/_cluster/health?wait_for_status=yellow&timeout=1s").first == 200; };
  if (!support::eventually([&] { return has_ended() || is_ready(); }, base::Seconds(180)) || has_ended())
    throw std::runtime_error(kind() + " does not start:\n" + base::read_file(home + "/output").value_or(""));
}

std::pair<int, std::string> SearchServer::send(const std::string& method, const std::string& path,
                                               const std::string& body) {
  const base::TlsFiles tls{options_.certificates == nullptr ? "" : options_.certificates->ca()};
  base::HttpReply reply = must(base::HttpClient::call(
      {method, url() + path, {{"Content-Type", "application/json"}}, body}, base::Seconds(5), base::Seconds(90), tls));
  return {reply.status, reply.status == 0 ? reply.failure : std::move(reply.body)};
}

Json SearchServer::call(const std::string& method, const std::string& path, const std::string& body) {
  const auto [status, text] = send(method, path, body);
  if (status / 100 != 2) throw std::runtime_error(fmt::format("{} {}: {} {}", method, path, status, text));
  return must(Json::parse(text));
}

std::string SearchServer::index_of(const std::string& alias) {
  const std::vector<std::string> indexes = call("GET", "/_alias" + segment(alias)).keys();
  if (indexes.size() != 1) throw std::runtime_error(fmt::format("alias {} has {} indexes", alias, indexes.size()));
  return indexes.front();
}

base::Result<Rows> SearchServer::rows(const std::string& table) {
  const auto [status, text] = send("POST", segment(table) + "/_refresh");
  if (status == 404) return Rows();
  if (status != 200) return base::fail("cannot refresh {}: {}", table, text);
  Rows rows;
  std::string path = segment(table) + "/_search?scroll=1m&allow_partial_search_results=false";
  std::string body = R"({"size": 10000, "sort": "_doc"})";
  for (;;) {
    const auto [page_status, page_text] = send("POST", path, body);
    const Json page = Json::parse(page_text).value_or(Json());
    if (page_status != 200 || page["_shards"]["failed"].integer() > 0)
      return base::fail("cannot search {}: {}", table, page_text.substr(0, 500));
    for (const Json& hit : page["hits"]["hits"].items()) {
      const Json& source = hit["_source"];
      const auto [row, is_new] = rows.try_emplace(source["id"].text());
      if (!is_new) return base::fail("{} has id {} twice", table, row->first);
      for (const std::string& field : source.keys()) row->second[field] = source[field].text();
    }
    Json scroll = Json::object({{"scroll_id", page["_scroll_id"]}});
    path = "/_search/scroll";
    const bool is_whole = std::ssize(rows) == page["hits"]["total"]["value"].integer();
    if (is_whole || page["hits"]["hits"].items().empty()) {
      send("DELETE", path, scroll.dump());
      if (!is_whole) return base::fail("a search of {} has ended early", table);
      return rows;
    }
    scroll.add("scroll", "1m");
    body = scroll.dump();
  }
}

int SearchServer::copies() {
  return static_cast<int>(call("GET", "/_mapping?filter_path=*.mappings._meta.waltide.copy").keys().size());
}

void SearchServer::crash() {
  if (!process_) throw std::runtime_error("this test needs a server of its own, and not a running one");
  process_.reset();
  start();
}

void SearchServer::wipe() { call("DELETE", "/*?expand_wildcards=all"); }

void SearchServer::put(const std::string& table, const Values& row) {
  const auto [status, text] = send("GET", segment(table) + "/_mapping");
  const Json indexes = status == 200 ? must(Json::parse(text)) : Json::object({{table, Json()}});
  const Json& fields = indexes.items().at(0)["mappings"]["properties"];
  Json document = Json::object();
  for (const auto& [column, value] : row)
    document.add(column, fields[column]["type"].text() == "long" ? Json::number(value) : Json(value));
  call("PUT", segment(table) + "/_doc" + segment(row.at("id")) + "?refresh=true", document.dump());
}

void SearchServer::remove(const std::string& table, const std::string& id) {
  call("DELETE", segment(table) + "/_doc" + segment(id) + "?refresh=true");
}

std::unique_ptr<Store> start_opensearch() { return std::make_unique<SearchServer>(); }

std::unique_ptr<Store> start_elasticsearch() {
  return std::make_unique<SearchServer>(SearchOptions{SearchProduct::kElasticsearch});
}

}  // namespace keyed_tests
