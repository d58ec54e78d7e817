#include "tests/keyed/clickhouse/clickhouse_server.h"

#include <csignal>
#include <fstream>

#include "base/files/whole_file.h"
#include "base/net/http_client.h"
#include "base/net/socket.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace keyed_tests {
namespace {

using support::must;

std::string unhex_sql(const std::string& text) {
  std::string digits;
  base::append_hex(digits, text);
  return fmt::format("unhex('{}')", digits);
}

}  // namespace

ClickHouseServer::ClickHouseServer(ClickHouseOptions options)
    : options_(std::move(options)),
      folder_(must(base::TempDir::create("waltide-clickhouse"))),
      address_(must(base::reserve_loopback_address())) {
  if (options_.has_tls) certificates_.emplace();
  start();
}

void ClickHouseServer::start() {
  base::Command command{
      .arguments = {support::source_path("build/venv/bin/python"),
                    support::source_path("tests/keyed/clickhouse/http_front.py"), "--port",
                    std::to_string(address_.port), "--data", folder_.path() / "data", "--login", options_.login},
      .output = folder_.path() / "output",
      .errors = folder_.path() / "errors"};
  if (certificates_)
    command.arguments.insert(command.arguments.end(), {"--cert", certificates_->cert(), "--key", certificates_->key()});
  if (!options_.grants.empty()) {
    const std::string config = folder_.path() / "config.xml";
    std::ofstream(config) << fmt::format(
        "<clickhouse><users_config>{}</users_config><profiles><default>{}</default></profiles>"
        "<users><default><password/>"
        "<profile>default</profile><grants><query>GRANT {}</query></grants></default></users></clickhouse>",
        config, options_.profile, options_.grants);
    command.arguments.insert(command.arguments.end(), {"--config", config});
  }
  std::filesystem::remove(command.output);
  process_.emplace(must(base::Process::start(command)));
  const auto listens = [&] { return !base::read_file(command.output).value_or("").empty(); };
  const auto is_decided = [&] { return listens() || process_->wait(base::Millis(0)); };
  if (!support::eventually(is_decided, base::Seconds(90)) || !listens())
    throw std::runtime_error("ClickHouse did not start: " + base::read_file(command.errors).value_or(""));
}

std::string ClickHouseServer::base_url() const {
  return fmt::format("{}://{}{}", certificates_ ? "https" : "http", options_.login.empty() ? "" : options_.login + "@",
                     address_.text());
}

base::Result<std::string> ClickHouseServer::post(const std::string& path, const std::string& body) {
  WT_ASSIGN(base::HttpReply reply,
            base::HttpClient::call({.method = "POST", .url = base_url() + path, .body = body}, base::Seconds(10),
                                   base::Seconds(60), {.ca = certificates_ ? ca() : ""}));
  if (reply.status != 200) return base::fail("{}{} in: {}", reply.failure, reply.body, body.substr(0, 300));
  if (reply.body.ends_with('\n')) reply.body.pop_back();
  return reply.body;
}

void ClickHouseServer::withhold(const std::string& pattern, int status) {
  must(post(fmt::format("/withhold?status={}", status), pattern));
}

base::Result<std::string> ClickHouseServer::try_query(const std::string& sql) { return post("/?async_insert=0", sql); }

std::string ClickHouseServer::query(const std::string& sql) { return must(try_query(sql)); }

std::string ClickHouseServer::stored_table(const std::string& view) {
  return "analytics." +
         query(fmt::format(
             "SELECT name FROM system.tables WHERE database = 'analytics' AND endsWith(name, (SELECT "
             "JSONExtractString(comment, 'copy') FROM system.tables WHERE database = 'analytics' AND name = {}))",
             unhex_sql(view)));
}

base::Result<Rows> ClickHouseServer::rows(const std::string& table) {
  const base::Result<std::string> lines =
      try_query(fmt::format("SELECT * FROM analytics.`{}` FORMAT JSONEachRow", table));
  Rows rows;
  if (!lines) {
    // A view whose table is missing is an error.
    WT_ASSIGN(
        const std::string found,
        try_query("SELECT count() FROM system.tables WHERE database = 'analytics' AND name = " + unhex_sql(table)));
    const bool is_missing = lines.error().message.starts_with("Code: 81.") ||
                            lines.error().message.contains(fmt::format("identifier 'analytics.{}'", table));
    if (found == "0" || is_missing) return rows;
    return base::Failure(lines.error());
  }
  for (const std::string_view line : base::split(*lines, '\n')) {
    if (line.empty()) continue;
    WT_ASSIGN(const base::Json json, base::Json::parse(line));
    const auto [row, is_new] = rows.try_emplace(json["id"].text());
    if (!is_new) return base::fail("id {} is there twice", row->first);
    for (size_t at = 0; at < json.keys().size(); ++at) {
      if (!json.items()[at].is_null()) row->second[json.keys()[at]] = json.items()[at].text();
    }
  }
  return rows;
}

int ClickHouseServer::copies() {
  return std::stoi(query(
      "SELECT count() FROM system.tables WHERE database = 'analytics' AND match(name, '^_waltide_.*_[0-9a-f]{12}$')"));
}

void ClickHouseServer::crash() {
  process_->signal(SIGKILL);
  if (!process_->wait(base::Seconds(30))) throw std::runtime_error("ClickHouse does not end");
  start();
}

void ClickHouseServer::wipe() {
  // It fails if the sink makes a table meanwhile.
  if (!support::eventually([&] { return try_query("DROP DATABASE IF EXISTS analytics SYNC").has_value(); }))
    throw std::runtime_error("ClickHouse does not drop the database");
}

void ClickHouseServer::overwrite(const std::string& table, const Values& row, bool removes) {
  const std::string stored = stored_table(table);
  const auto column_for = [&](const std::string& name) {
    return query(
        fmt::format("SELECT name FROM system.columns WHERE database = 'analytics' AND table = '{}' AND comment = {}",
                    stored.substr(stored.find('.') + 1), unhex_sql(name)));
  };
  std::string columns;
  std::string values;
  for (const auto& [name, value] : row) {
    columns += column_for(name) + ", ";
    values += unhex_sql(value) + ", ";
  }
  // Of two rows with one version the later wins, and the sink's next change wins over both.
  query(fmt::format(
      "INSERT INTO {0} ({1}_version, _deleted) SELECT {2}max(_version), {3:d} FROM {0} WHERE toString({4}) = {5}",
      stored, columns, values, removes, column_for("id"), unhex_sql(row.at("id"))));
}

void ClickHouseServer::put(const std::string& table, const Values& row) { overwrite(table, row, false); }

void ClickHouseServer::remove(const std::string& table, const std::string& id) { overwrite(table, {{"id", id}}, true); }

void ClickHouseServer::put_foreign(const std::string& table, const Values& row) {
  std::vector<std::string> columns;
  for (const auto& [name, value] : row) columns.push_back(fmt::format("{} AS `{}`", unhex_sql(value), name));
  query("CREATE DATABASE IF NOT EXISTS analytics");
  query(fmt::format("CREATE TABLE analytics.`{}` ENGINE = MergeTree ORDER BY id AS SELECT {}", table,
                    base::join(columns, ", ")));
}

std::unique_ptr<Store> start_clickhouse() { return std::make_unique<ClickHouseServer>(); }

}  // namespace keyed_tests
