#include "sinks/clickhouse/entry_reader.h"

#include <algorithm>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "sinks/clickhouse/quoting.h"
#include "sinks/clickhouse/value_decoder.h"

namespace sinks::clickhouse {
namespace {

using base::Result;

constexpr size_t kFirstPageRows = 1000;
constexpr size_t kMaxPageRows = 200'000;
constexpr size_t kUsualPageBytes = 8 << 20;
/// The server refuses a larger page, and is then asked for fewer rows.
constexpr size_t kMaxPageBytes = 64 << 20;
constexpr size_t kNamesPerQuery = 200;

bool is_nan_value(const ColumnType& type, std::string_view value) {
  return type.is_float() && postgres_text(type, value).value_or("").ends_with("nan");
}

std::string equals_sql(const StoredColumn& column, std::string_view value) {
  if (is_null_value(column.type, value)) return fmt::format("isNull({})", column.name);
  if (is_nan_value(column.type, value)) return fmt::format("isNaN({})", column.name);
  return fmt::format("{} = {}", column.name, sql_value(column.type, value));
}

/// NaN sorts after all numbers, and NULL after that.
std::string follows_sql(const StoredColumn& column, std::string_view value) {
  if (is_null_value(column.type, value)) return "false";
  if (is_nan_value(column.type, value)) return fmt::format("isNull({})", column.name);
  std::string sql = fmt::format("{} > {}", column.name, sql_value(column.type, value));
  if (column.type.is_float()) sql += fmt::format(" OR isNaN({})", column.name);
  if (column.type.is_nullable) sql += fmt::format(" OR isNull({})", column.name);
  return sql;
}

}  // namespace

keyed::Entry make_entry(const keyed::Copy& copy, const StoredTable& table, std::span<const std::string_view> values) {
  keyed::Entry entry;
  for (const size_t column : table.sort_key) base::append_hex(entry.name, values[column]);
  entry.cells.reserve(values.size());
  for (size_t column = 0; column < values.size(); ++column)
    entry.cells.push_back(postgres_text(table.columns[column].type, values[column]));
  for (const size_t column : copy.shape.key) entry.key.push_back(entry.cells[column].value_or(""));
  return entry;
}

Result<std::vector<std::string>> EntryReader::sort_values(const std::string& name) const {
  std::string bytes;
  const bool is_hex = base::append_from_hex(bytes, name);
  base::ByteReader in(bytes);
  std::vector<std::string> values;
  values.reserve(table_.sort_key.size());
  for (const size_t column : table_.sort_key) values.emplace_back(take_value(in, table_.columns[column].type));
  if (!is_hex || !in.ok()) return base::fail("{} is not the name of an entry of {}", name, copy_.layout.place);
  return values;
}

Result<std::string> EntryReader::after(const std::string& name) const {
  WT_ASSIGN(const std::vector<std::string> values, sort_values(name));
  std::string sql;
  for (size_t at = values.size(); at-- > 0;) {
    const StoredColumn& column = table_.columns[table_.sort_key[at]];
    const std::string tie = sql.empty() ? "" : fmt::format(" OR ({} AND ({}))", equals_sql(column, values[at]), sql);
    sql = follows_sql(column, values[at]) + tie;
  }
  return sql;
}

Result<size_t> EntryReader::visit_page(std::string_view page, std::string& last) {
  std::vector<std::string_view> values(table_.columns.size());
  size_t count = 0;
  for (base::ByteReader in(page); !in.rest().empty(); ++count) {
    for (size_t column = 0; column < values.size(); ++column)
      values[column] = take_value(in, table_.columns[column].type);
    if (!in.ok()) return base::transient("ClickHouse's rows of {} were cut short", copy_.layout.place);
    keyed::Entry entry = make_entry(copy_, table_, values);
    WT_TRY(visit_(entry));
    last = std::move(entry.name);
  }
  return count;
}

Result<> EntryReader::visit_where(const std::string& condition) {
  std::string rest = "true";
  for (size_t limit = kFirstPageRows;;) {
    const Result<std::string> page =
        client_.run(fmt::format("SELECT {} FROM {} FINAL WHERE _deleted = 0 AND ({}) AND ({}) ORDER BY {} LIMIT {}",
                                table_.column_list(), quote_table(client_.database(), table_.name), condition, rest,
                                table_.sort_key_list(), limit),
                    fmt::format("&max_result_bytes={}", limit == 1 ? 0 : kMaxPageBytes));
    if (!page && limit > 1 && client_.failed_with(ErrorCode::kResultTooLarge)) {
      limit = std::max<size_t>(limit / 8, 1);
      continue;
    }
    WT_TRY(page);
    std::string last;
    WT_ASSIGN(const size_t count, visit_page(*page, last));
    if (count < limit) return {};
    WT_ASSIGN(rest, after(last));
    limit = std::clamp<size_t>(kUsualPageBytes * count / page->size(), 1, kMaxPageRows);
  }
}

Result<> EntryReader::scan() { return visit_where("true"); }

Result<> EntryReader::read(std::span<const std::string> names) {
  for (size_t first = 0; first < names.size(); first += kNamesPerQuery) {
    std::vector<std::string> alternatives;
    for (const std::string& name : names.subspan(first, std::min(kNamesPerQuery, names.size() - first))) {
      WT_ASSIGN(const std::vector<std::string> values, sort_values(name));
      std::vector<std::string> tests;
      tests.reserve(values.size());
      for (size_t at = 0; at < values.size(); ++at)
        tests.push_back(equals_sql(table_.columns[table_.sort_key[at]], values[at]));
      alternatives.push_back(base::join(tests, " AND "));
    }
    WT_TRY(visit_where(base::join(alternatives, " OR ")));
  }
  return {};
}

}  // namespace sinks::clickhouse
