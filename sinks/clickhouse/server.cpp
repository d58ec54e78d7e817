#include "sinks/clickhouse/server.h"

#include "base/text/command_text.h"
#include "base/text/text.h"
#include "sinks/clickhouse/quoting.h"

namespace sinks::clickhouse {
namespace {

using base::Result;

constexpr std::pair kOldestVersion{24, 8};
constexpr std::string_view kCloudEngine = "Shared";

/// The database's engine, if the sink can use it. Empty if there is no such database.
Result<std::string> usable_engine(Client& client) {
  WT_ASSIGN(const Client::Rows found,
            client.select("SELECT engine FROM system.databases WHERE name = " + quote_string(client.database()), 1));
  if (found.empty()) return "";
  const std::string& engine = found[0][0];
  if (engine == "Atomic" || engine == kCloudEngine) return engine;
  return base::fail("database {} has the engine {}, {}", client.database(), engine,
                    engine == "Replicated" ? "whose other replicas would get the sink's tables and none of their rows"
                                           : "which cannot replace a view in one step")
      .fix("name a database with the engine Atomic in the sink's URL, or one that is not there yet");
}

Result<> check_grants(Client& client, bool has_database, std::vector<base::Error>& warnings) {
  std::vector<std::string> needed = {
      "SELECT",       "INSERT",       "ALTER ADD COLUMN", "ALTER DROP COLUMN", "ALTER COMMENT COLUMN",
      "ALTER DELETE", "CREATE TABLE", "CREATE VIEW",      "DROP TABLE",        "DROP VIEW"};
  if (!has_database) needed.emplace_back("CREATE DATABASE");
  const std::string scope = quote_name(client.database()) + ".*";
  std::vector<std::string> lacking;
  for (const std::string& right : needed) {
    const Result<std::string> answer = client.run(fmt::format("CHECK GRANT {} ON {}", right, scope));
    if (!answer && client.failed_with(ErrorCode::kSyntax)) {
      warnings.push_back(base::fail("this ClickHouse is too old to say which rights the sink's login has").error());
      return {};
    }
    WT_TRY(answer);
    if (*answer != "\1") lacking.push_back(right);
  }
  if (lacking.empty()) return {};
  return base::fail("the sink's login lacks rights in ClickHouse's database {}", client.database())
      .fix("GRANT {} ON {} TO that user", base::join(lacking, ", "), scope);
}

}  // namespace

Result<YearRange> probe_server(Client& client) {
  WT_ASSIGN(const Client::Rows found,
            client.select("SELECT version(), ifNull(concat(toString(toDate32OrNull('9999-12-31')), ' ', "
                          "toString(toDateTime64OrNull('0001-01-01 00:00:00', 0, 'UTC'))), '')",
                          2));
  if (found.size() != 1) return base::fail("the server does not answer as ClickHouse does").fix("check the sink's URL");
  const std::vector<std::string_view> parts = base::split(found[0][0], '.');
  const auto part = [&](size_t at) { return at < parts.size() ? base::parse_number<int>(parts[at]).value_or(0) : 0; };
  if (std::pair(part(0), part(1)) < kOldestVersion) {
    return base::fail("ClickHouse {} is too old", found[0][0])
        .fix("upgrade it to {}.{} or later", kOldestVersion.first, kOldestVersion.second);
  }
  return found[0][1] == "9999-12-31 0001-01-01 00:00:00" ? YearRange() : kNarrowYears;
}

Result<> prepare_database(Client& client) {
  WT_ASSIGN(const std::string engine, usable_engine(client));
  if (!engine.empty()) return {};
  WT_TRY(client.run("CREATE DATABASE IF NOT EXISTS " + quote_name(client.database())));
  // The server chooses the engine.
  WT_TRY(usable_engine(client));
  return {};
}

Result<std::vector<base::Error>> check_database(Client& client) {
  WT_ASSIGN(const std::string engine, usable_engine(client));
  std::vector<base::Error> warnings;
  WT_TRY(check_grants(client, !engine.empty(), warnings));
  if (engine == kCloudEngine) {
    warnings.push_back(
        base::fail("the sink has not been tested on ClickHouse Cloud")
            .fix("compare its tables with `{}` before you rely on them", base::waltide_command("verify FILE SINK"))
            .error());
    return warnings;
  }
  // The sink needs no right to read this table, so an error says nothing.
  const Result<Client::Rows> others =
      client.select("SELECT cluster FROM system.clusters WHERE NOT is_local LIMIT 1", 1);
  if (others && !others->empty()) {
    warnings.push_back(base::fail("this ClickHouse is in cluster {}, but the sink's tables are on one server alone",
                                  others->front()[0])
                           .fix("have the sink's URL and all readers name the same server, and no load balancer")
                           .error());
  }
  return warnings;
}

}  // namespace sinks::clickhouse
