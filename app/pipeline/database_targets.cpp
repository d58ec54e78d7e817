#include "app/pipeline/database_targets.h"

#include <filesystem>

#include "sinks/database/apply/database_sink.h"
#include "sinks/mysql/mysql_target.h"
#include "sinks/mysql/url.h"
#include "sinks/postgres/postgres_target.h"
#include "sinks/sqlite/sqlite_target.h"

namespace app {

using base::Result;
using sinks::database::Engine;
using sinks::database::Options;

const char* engine_key(Engine engine) {
  return engine == Engine::kPostgres ? "postgres" : engine == Engine::kMysql ? "mysql" : "sqlite";
}

Result<std::string> describe_target(Engine engine, const std::string& url) {
  if (engine == Engine::kPostgres) return base::pg::describe_url(url);
  if (engine == Engine::kMysql) {
    WT_ASSIGN(const sinks::mysql::Url parsed, sinks::mysql::Url::parse(url));
    return parsed.label();
  }
  if (url.empty() || url.ends_with('/') || url.contains("://") || url == ":memory:")
    return base::bad_usage("not the path of a file").fix("write one such as replica.db");
  std::error_code ignored;
  return std::filesystem::absolute(url, ignored).lexically_normal().string();
}

Options parse_target(const std::string& text) {
  if (sinks::mysql::is_url(text)) return {Engine::kMysql, text};
  for (const std::string_view scheme : {"sqlite://", "sqlite:"}) {
    if (text.starts_with(scheme)) return {Engine::kSqlite, text.substr(scheme.size())};
  }
  // Each of libpq's forms has one of the first two. A bare word is more likely a mistake than a file.
  const bool is_path =
      !text.contains("://") && !text.contains('=') && (text.contains('/') || text.contains('.')) && !text.contains('@');
  return {is_path ? Engine::kSqlite : Engine::kPostgres, text};
}

Result<std::unique_ptr<sinks::database::Target>> open_target(const Options& options, const std::stop_token& stop,
                                                             bool may_create) {
  if (options.engine == Engine::kMysql) return sinks::mysql::open_target(options.url, stop);
  if (options.engine == Engine::kSqlite) return sinks::sqlite::open_target(options.url, stop, may_create);
  return sinks::postgres::open_target(options.url, stop);
}

std::unique_ptr<base::Worker> make_database_sink(const stream::Client& client, const sinks::SinkSpec& spec,
                                                 const Options& options) {
  return sinks::database::make_sink(
      client, spec, options, [options](const std::stop_token& stop) { return open_target(options, stop, true); });
}

}  // namespace app
