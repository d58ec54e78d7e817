#include "tests/keyed/opensearch/opensearch_server.h"

#include <unistd.h>

#include <csignal>
#include <fstream>

#include "base/files/whole_file.h"
#include "base/net/http_client.h"
#include "base/net/url.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace keyed_tests {
namespace {

namespace fs = std::filesystem;
using base::Json;
using support::must;

constexpr const char* kClusterName = "waltide-test";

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

OpenSearchServer::OpenSearchServer(const std::string& settings) : folder_(must(base::TempDir::create("opensearch"))) {
  const char* running = std::getenv("WALTIDE_TEST_OPENSEARCH");
  if (running == nullptr || !settings.empty()) {
    address_ = must(base::reserve_loopback_address());
    install(settings);
    start();
    return;
  }
  address_ = must(base::Address::parse(running));
  if (!base::is_loopback(address_.host) || call("GET", "/")["cluster_name"].text() != kClusterName)
    throw std::runtime_error("WALTIDE_TEST_OPENSEARCH must name a server on loopback whose cluster is waltide-test");
  wipe();
  call("DELETE", "/_index_template/*");
  call("DELETE", "/_template/*");
}

void OpenSearchServer::install(const std::string& settings) {
  const char* other = std::getenv("WALTIDE_TEST_OPENSEARCH_HOME");
  const fs::path peer = other != nullptr ? fs::path(other) : support::source_path("build/peers/opensearch");
  const fs::path packaged = peer / "libexec/opensearch";
  if (!fs::exists(packaged)) throw std::runtime_error("run `scripts/peers opensearch` first");
  const fs::path& home = folder_.path();
  fs::permissions(home, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  for (const char* name : {"bin", "config", "data", "logs", "modules", "plugins", "snapshots", "tmp"}) {
    fs::create_directory(home / name);
    fs::permissions(home / name, fs::perms::all);
  }
  link_or_copy(peer / "lib", home / "runtime");
  for (const char* part : {"lib", "agent", "modules/transport-netty4"}) {
    if (fs::exists(packaged / part)) link_or_copy(packaged / part, home / part);
  }
  std::ofstream(home / "config/log4j2.properties") << "appender.out.type=Console\nappender.out.name=out\nrootLogger."
                                                      "level=warn\nrootLogger.appenderRef.out.ref=out\n";
  std::ofstream(home / "config/opensearch.yml") << fmt::format(
      "cluster.name: {}\ndiscovery.type: single-node\nnetwork.host: {}\nhttp.port: {}\ntransport.port: {}\n"
      "cluster.routing.allocation.disk.threshold_enabled: false\npath.repo: {}\n{}\n",
      kClusterName, address_.host, address_.port, must(base::reserve_loopback_address()).port, snapshot_folder(),
      settings);
}

void OpenSearchServer::start() {
  const std::string home = folder_.path();
  // With -Xrs it ends on the SIGQUIT that it gets if the test crashes.
  process_.emplace(must(base::Process::start(
      {.arguments = {home + "/runtime/jvm/bin/java", "-Xms256m", "-Xmx512m", "-Xrs", "-XX:TieredStopAtLevel=1",
                     "-XX:+UseSerialGC", "-XX:-UsePerfData",
                     fs::exists(home + "/agent") ? "-javaagent:" + home + "/agent/opensearch-agent.jar"
                                                 : "-Djava.security.manager=allow",
                     "-Djava.io.tmpdir=" + home + "/tmp", "-Dlog4j2.disable.jmx=true", "-Dopensearch.path.home=" + home,
                     "-Dopensearch.path.conf=" + home + "/config", "-Dopensearch.distribution.type=tar", "-cp",
                     home + "/lib/*", "org.opensearch.bootstrap.OpenSearch"},
       .output = home + "/output",
       .errors = home + "/output",
       .user = ::geteuid() == 0 ? "nobody" : ""})));
  const auto has_ended = [&] { return process_->wait(base::Millis(0)).has_value(); };
  const auto is_ready = [&] { return send("GET", "/_cluster/health?wait_for_status=yellow&timeout=1s").first == 200; };
  if (!support::eventually([&] { return has_ended() || is_ready(); }, base::Seconds(180)) || has_ended())
    throw std::runtime_error("OpenSearch does not start:\n" + base::read_file(home + "/output").value_or(""));
}

std::pair<int, std::string> OpenSearchServer::send(const std::string& method, const std::string& path,
                                                   const std::string& body) {
  base::HttpReply reply = must(base::HttpClient::call(
      {method, url() + path, {{"Content-Type", "application/json"}}, body}, base::Seconds(5), base::Seconds(90), {}));
  return {reply.status, reply.status == 0 ? reply.failure : std::move(reply.body)};
}

Json OpenSearchServer::call(const std::string& method, const std::string& path, const std::string& body) {
  const auto [status, text] = send(method, path, body);
  if (status / 100 != 2) throw std::runtime_error(fmt::format("{} {}: {} {}", method, path, status, text));
  return must(Json::parse(text));
}

std::string OpenSearchServer::index_of(const std::string& alias) {
  const std::vector<std::string> indexes = call("GET", "/_alias" + segment(alias)).keys();
  if (indexes.size() != 1) throw std::runtime_error(fmt::format("alias {} has {} indexes", alias, indexes.size()));
  return indexes.front();
}

base::Result<Rows> OpenSearchServer::rows(const std::string& table) {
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

int OpenSearchServer::copies() {
  return static_cast<int>(call("GET", "/_mapping?filter_path=*.mappings._meta.waltide.copy").keys().size());
}

void OpenSearchServer::crash() {
  if (!process_) throw std::runtime_error("this test needs a server of its own, so unset WALTIDE_TEST_OPENSEARCH");
  process_.reset();
  start();
}

void OpenSearchServer::wipe() { call("DELETE", "/*?expand_wildcards=all"); }

void OpenSearchServer::put(const std::string& table, const Values& row) {
  const auto [status, text] = send("GET", segment(table) + "/_mapping");
  const Json indexes = status == 200 ? must(Json::parse(text)) : Json::object({{table, Json()}});
  const Json& fields = indexes.items().at(0)["mappings"]["properties"];
  Json document = Json::object();
  for (const auto& [column, value] : row)
    document.add(column, fields[column]["type"].text() == "long" ? Json::number(value) : Json(value));
  call("PUT", segment(table) + "/_doc" + segment(row.at("id")) + "?refresh=true", document.dump());
}

void OpenSearchServer::remove(const std::string& table, const std::string& id) {
  call("DELETE", segment(table) + "/_doc" + segment(id) + "?refresh=true");
}

std::unique_ptr<Store> start_opensearch() { return std::make_unique<OpenSearchServer>(); }

}  // namespace keyed_tests
