#include "sinks/clickhouse/ddl.h"

#include "base/text/text.h"
#include "sinks/clickhouse/quoting.h"
#include "sinks/clickhouse/value_decoder.h"

namespace sinks::clickhouse {
namespace {

using base::Json;

constexpr std::string_view kDroppedMark = "dropped in version ";

Json label_of(const std::string& owner, const keyed::Copy& copy) {
  return Json::object({{"format", kStorageFormat}, {"owner", owner}, {"copy", copy.id}, {"place", copy.layout.place}});
}

std::string comment_of(const StoredColumn& column, const std::string& part) {
  return quote_string(part == column.name ? column.shown_name : column.shown_null_flag());
}

void add_column(const StoredColumn& column, std::string_view missing, std::vector<std::string>& commands) {
  for (const auto& [part, type] : column.parts()) {
    std::string command = fmt::format("ADD COLUMN IF NOT EXISTS {} {}", part, type);
    const bool is_null = is_null_value(column.type, missing);
    if (part != column.name) {
      command += is_null ? " DEFAULT true" : " DEFAULT false";
    } else if (!is_null) {
      command += " DEFAULT " + sql_value(column.type, missing);
    }
    commands.push_back(fmt::format("{} COMMENT {}", command, comment_of(column, part)));
  }
}

}  // namespace

std::string create_table_sql(const std::string& database, const std::string& owner, const keyed::Copy& copy) {
  const StoredTable table = StoredTable::of(copy);
  std::string columns;
  for (const StoredColumn& column : table.columns) {
    for (const auto& [part, type] : column.parts())
      columns += fmt::format("{} {} COMMENT {}, ", part, type, comment_of(column, part));
  }
  return fmt::format(
      "CREATE TABLE IF NOT EXISTS {} ({}_version UInt64, _deleted UInt8, "
      "INDEX _by_version _version TYPE minmax GRANULARITY 16) "
      "ENGINE = ReplacingMergeTree(_version, _deleted){} ORDER BY ({}) SETTINGS allow_nullable_key = 1, {} COMMENT {}",
      quote_table(database, table.name), columns,
      table.partition_key.empty() ? "" : " PARTITION BY " + table.partition_key, table.sort_key_list(),
      kDurableSettings, quote_string(label_of(owner, copy).dump()));
}

base::Result<std::string> alter_table_sql(const std::string& database, const keyed::Copy& from, const keyed::Copy& to) {
  const StoredTable before = StoredTable::of(from);
  const StoredTable after = StoredTable::of(to);
  std::vector<std::string> commands;
  for (size_t at = 0; at < after.columns.size(); ++at) {
    const StoredColumn& column = after.columns[at];
    const StoredColumn* earlier = before.find(column.name);
    if (earlier == nullptr) {
      WT_ASSIGN(const std::string missing, missing_value(to, after, at));
      add_column(column, missing, commands);
    } else if (earlier->shown_name != column.shown_name) {
      for (const auto& [part, type] : column.parts())
        commands.push_back(fmt::format("COMMENT COLUMN IF EXISTS {} {}", part, comment_of(column, part)));
    }
  }
  for (const StoredColumn& column : before.columns) {
    if (after.find(column.name) != nullptr) continue;
    for (const auto& [part, type] : column.parts())
      commands.push_back(fmt::format("COMMENT COLUMN IF EXISTS {} '{}{}'", part, kDroppedMark, to.shape.version));
  }
  if (commands.empty()) return "";
  return fmt::format("ALTER TABLE {} {}", quote_table(database, after.name), base::join(commands, ", "));
}

bool is_dropped_by(std::string_view comment, int32_t version) {
  return comment.starts_with(kDroppedMark) &&
         base::parse_number<int32_t>(comment.substr(kDroppedMark.size())).value_or(INT32_MAX) <= version;
}

std::string create_view_sql(const std::string& database, const std::string& owner, const keyed::Copy& copy,
                            const std::string& name) {
  const StoredTable table = StoredTable::of(copy);
  // A name in the view would hide a stored column of the same name, unless that is qualified.
  const std::string alias = "t" + copy.id;
  std::vector<std::string> columns;
  for (const StoredColumn& column : table.columns) {
    columns.push_back(fmt::format("{}.{} AS {}", alias, column.name, quote_name(column.shown_name)));
    if (column.type.is_array())
      columns.push_back(fmt::format("{}.{} AS {}", alias, column.null_flag(), quote_name(column.shown_null_flag())));
  }
  Json label = label_of(owner, copy);
  label.add("version", copy.shape.version);
  return fmt::format("CREATE OR REPLACE VIEW {} AS (SELECT {} FROM {} AS {} FINAL WHERE {}._deleted = 0) COMMENT {}",
                     quote_table(database, name), base::join(columns, ", "), quote_table(database, table.name), alias,
                     alias, quote_string(label.dump()));
}

}  // namespace sinks::clickhouse
