#include "connectors/postgres/catalog/outbox_rows.h"

#include <algorithm>
#include <set>

#include "base/text/text.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::quote_name;
using base::pg::Rows;

constexpr int64_t kOutboxRowFormat = 1;
/// Of a table larger than this, the rows of transactions that have ended are emitted before its writers are held up.
constexpr int64_t kLargeOutboxBytes = 8 << 20;

constexpr const char* kSettledQuery = R"(
  select pg_snapshot_xmin(pg_current_snapshot())::xid, sum(pg_relation_size(member))
  from (select $1::oid::regclass union select relid from pg_partition_tree($1::oid::regclass)) members(member))";

/// The order in which the rows were most likely committed. The WAL alone knows for certain.
std::string commit_order(const schemas::TableSchema& table) {
  const bool is_serial = table.key.size() == 1 && table.columns[table.key[0]].kind == schemas::ValueKind::kInteger &&
                         table.objects && std::ranges::any_of(*table.objects, [&](const schemas::SchemaObject& object) {
                           using enum schemas::SchemaObject::Kind;
                           return object.name == table.columns[table.key[0]].name &&
                                  (object.kind == kSequence || object.kind == kIdentity);
                         });
  if (is_serial) return "t." + quote_name(table.columns[table.key[0]].name);
  return "case when current_setting('track_commit_timestamp')::bool then pg_xact_commit_timestamp(t.xmin) end, "
         "age(t.xmin) desc, t.cmin::text::bigint, t.ctid";
}

/// Emits the rows that meet the condition. A value is written as its type prints it, which a cast to text is not.
std::string emit_sql(const TableFacts& table, const std::string& condition) {
  std::vector<std::string> numbers;
  std::vector<std::string> values;
  for (size_t column = 0; column < table.schema.columns.size(); ++column) {
    const std::string& name = table.schema.columns[column].name;
    if (!needs_values(table.rules, name)) continue;
    numbers.push_back(fmt::format("'{}'", table.schema.identities[column].number));
    values.push_back(fmt::format("case when num_nonnulls(t.{0}) = 1 then format('%s', t.{0}) end", quote_name(name)));
  }
  return fmt::format(
      "select count(pg_logical_emit_message(true, '{}', convert_to(json_build_object('format', {}, 'table', {}, 'row', "
      "json_object(array[{}]::text[], cells))::text, 'UTF8'))) "
      "from (select array[{}]::text[] from {}{} t where {} order by {}) ordered(cells)",
      kOutboxRowPrefix, kOutboxRowFormat, table.relation.oid, base::join(numbers, ", "), base::join(values, ", "),
      table.partitioned ? "" : "only ", quote_name(table.schema.name.schema, table.schema.name.table), condition,
      commit_order(table.schema));
}

Result<> publish_with_rows(base::pg::Connection& connection, const Options& options, const TableFacts& table) {
  const std::string name = quote_name(table.schema.name.schema, table.schema.name.table);
  WT_TRY(connection.run(fmt::format("alter publication {} add table only {}", quote_name(options.publication), name)));
  WT_ASSIGN(const Rows settled, connection.run(kSettledQuery, {std::to_string(table.relation.oid)}));
  const bool is_large = settled.number(0, 1) > kLargeOutboxBytes;
  const std::string is_early = is_large ? fmt::format("age(t.xmin) > age('{}'::xid)", settled.view(0, 0)) : "false";
  const std::string lock = fmt::format("lock table {}{} in share mode", table.partitioned ? "" : "only ", name);
  // The first lock is only a trial, so that a writer who never pauses does not have each attempt fill the WAL.
  if (is_large)
    WT_TRY(connection.run(
        fmt::format("savepoint trial; {}; rollback to trial; release trial; {}", lock, emit_sql(table, is_early))));
  // Whoever writes after this lock finds the table published.
  WT_TRY(connection.run(fmt::format("{}; {}; commit", lock, emit_sql(table, fmt::format("not ({})", is_early)))));
  return {};
}

}  // namespace

Result<> publish_outbox(base::pg::Connection& connection, const Options& options, const TableFacts& table) {
  WT_TRY(connection.run("begin isolation level read committed; set local lock_timeout = '100ms'"));
  const Result<> published = publish_with_rows(connection, options, table);
  if (published) return {};
  // The table is locked, or has changed since it was scanned.
  const std::set<std::string_view> in_flux = {"55P03", "40P01", "42P01", "3F000", "42710", "42703"};
  const bool tries_again = in_flux.contains(connection.sqlstate());
  if (!connection.sqlstate().empty()) WT_TRY(connection.run("rollback"));
  if (tries_again) return {};
  return base::within(published.error(), "cannot add outbox {} to publication {}", table.schema.name.text(),
                      options.publication);
}

Result<bool> is_published_by(base::pg::Connection& connection, const Options& options, Oid table, Xid transaction) {
  WT_ASSIGN(const Rows rows, connection.run("select from pg_publication_rel r join pg_publication p on p.oid = prpubid "
                                            "where pubname = $1 and prrelid = $2 and r.xmin = $3::xid",
                                            {options.publication, std::to_string(table), std::to_string(transaction)}));
  return !rows.empty();
}

std::vector<schemas::Cell> OutboxRow::cells(const schemas::TableSchema& shape) const {
  std::vector<schemas::Cell> row(shape.columns.size(), schemas::Cell::null());
  for (size_t column = 0; column < shape.identities.size(); ++column) {
    const base::Json& value = json_["row"][std::to_string(shape.identities[column].number)];
    if (!value.is_null()) row[column] = schemas::Cell::of(value.text());
  }
  return row;
}

}  // namespace connectors::postgres
