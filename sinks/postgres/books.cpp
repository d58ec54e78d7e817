#include "sinks/postgres/books.h"

#include "base/postgres_lock.h"
#include "base/text.h"
#include "schemas/versioned.h"

namespace sinks::postgres {
namespace {

using base::Json;
using base::Result;
using base::pg::Connection;
using base::pg::Rows;

constexpr int64_t kFormat = 1;

constexpr const char* kCreateBooks = R"(
  create table if not exists waltide.positions (
    format int not null, sink text, source text, log_id text not null, revision bigint not null default 0,
    mark_offset bigint not null default -1, lsn pg_lsn not null default '0/0', offsets json not null default '{}',
    primary key (sink, source));
  create table if not exists waltide.tables (
    format int not null, schema_name text, table_name text, sink text not null, source text not null,
    shape json not null, missing_rows bigint not null default 0, primary key (schema_name, table_name)))";

constexpr const char* kMovePosition = R"(
  update waltide.positions set revision = revision + 1, mark_offset = $5, lsn = $6, offsets = $7
  where sink = $1 and source = $2 and log_id = $3 and revision = $4)";

constexpr const char* kRecordShape = R"(
  insert into waltide.tables as t (format, schema_name, table_name, sink, source, shape) values ($1, $2, $3, $4, $5, $6)
  on conflict (schema_name, table_name) do update set shape = case when (t.sink, t.source) = ($4, $5) then $6 else t.shape end
  returning sink, source)";

Result<bool> has_books(Connection& connection) {
  WT_ASSIGN(const Rows found,
            connection.run("select from pg_tables where schemaname = 'waltide' and tablename = 'tables'"));
  return !found.empty();
}

}  // namespace

Result<std::map<schemas::TableName, OwnedTable>> read_owned_tables(Connection& connection) {
  std::map<schemas::TableName, OwnedTable> tables;
  WT_ASSIGN(const bool present, has_books(connection));
  if (!present) return tables;
  WT_ASSIGN(const Rows rows, connection.run("select format, sink, source, shape, missing_rows from waltide.tables"));
  for (int row = 0; row < rows.size(); ++row) {
    if (rows.number(row, 0) > kFormat) return schemas::newer_format("waltide.tables", rows.number(row, 0), kFormat);
    WT_ASSIGN(const schemas::TableSchema shape, schemas::decode_schema(rows.view(row, 3)));
    tables[shape.name] = {rows.text(row, 1), rows.text(row, 2), shape, rows.number(row, 4)};
  }
  return tables;
}

Result<> check_owner(const OwnedTable& table, const database::Writer& writer) {
  if (table.sink == writer.sink && table.source == writer.source) return {};
  return base::fail("table {} in the target is kept by sink {} from source {}", table.shape.name.text(), table.sink,
                    table.source)
      .fix("leave it out of `from`; or, if that sink is gone, delete its rows from waltide.tables in the target");
}

Result<> Books::create() {
  WT_ASSIGN(const bool present, has_books(connection_));
  if (present) return {};
  WT_ASSIGN(const Rows schema, connection_.run("begin; select pg_advisory_xact_lock(hashtext('waltide books'));"
                                               "select from pg_namespace where nspname = 'waltide'"));
  const Result<Rows> made =
      connection_.run(fmt::format("{}{}; commit", schema.empty() ? "create schema waltide;" : "", kCreateBooks));
  if (made) return {};
  base::Error error = base::within(made.error(), "cannot create schema waltide in the target").error();
  if (connection_.sqlstate() == "42501") error.fix = "grant the sink's role CREATE on the target database";
  return base::Failure(error);
}

Result<Rows> Books::read_position() {
  WT_ASSIGN(Rows rows, connection_.run("select format, log_id, revision, mark_offset, lsn, offsets "
                                       "from waltide.positions where sink = $1 and source = $2",
                                       {writer_.sink, writer_.source}));
  if (rows.empty()) return rows;
  if (rows.number(0, 0) > kFormat) return schemas::newer_format("waltide.positions", rows.number(0, 0), kFormat);
  if (rows.view(0, 1) != writer_.origin.log_id && writer_.existing == database::Existing::kRefuse) {
    return base::fail("the target was filled from another log of source {}, so its rows may not be the source's",
                      writer_.source)
        .fix("use the data folder that filled it, or set `existing: replace` to fill it again");
  }
  return rows;
}

Result<database::LogPosition> Books::open() {
  WT_TRY(create());
  // A sink that would refuse this target must not disturb the one that has it.
  WT_TRY(read_position());
  WT_TRY(base::pg::seize_lock(connection_, fmt::format("sink {} from {}", writer_.sink, writer_.source)));
  WT_ASSIGN(const Rows rows, read_position());
  if (rows.empty() || rows.view(0, 1) != writer_.origin.log_id) {
    WT_TRY(connection_.run(
        "with forgotten as (delete from waltide.tables where sink = $2 and source = $3) "
        "insert into waltide.positions (format, sink, source, log_id) values ($1, $2, $3, $4) on conflict (sink, "
        "source) "
        "do update set log_id = $4, revision = default, mark_offset = default, lsn = default, offsets = default",
        {std::to_string(kFormat), writer_.sink, writer_.source, writer_.origin.log_id}));
    return database::LogPosition();
  }
  revision_ = rows.number(0, 2);
  database::LogPosition position{rows.number(0, 3), schemas::parse_lsn(rows.view(0, 4)).value_or(schemas::Lsn())};
  WT_ASSIGN(const Json offsets, Json::parse(rows.view(0, 5)));
  for (size_t i = 0; i < offsets.keys().size(); ++i) {
    for (const Json& offset : offsets.items()[i].items())
      position.offsets[offsets.keys()[i]].push_back(offset.integer());
  }
  return position;
}

Result<> Books::begin(const database::LogPosition& next) {
  std::vector<std::string> members;
  members.reserve(next.offsets.size());
  for (const auto& [topic, ends] : next.offsets)
    members.push_back(Json(topic).dump() + ":" + Json::array_of(ends).dump());
  const base::pg::Statement statements[] = {
      {"begin"},
      {kMovePosition,
       {writer_.sink, writer_.source, writer_.origin.log_id, std::to_string(revision_++),
        std::to_string(next.mark_offset), schemas::lsn_text(next.lsn), "{" + base::join(members, ",") + "}"}}};
  WT_ASSIGN(const std::vector<int64_t> counts, connection_.run_prepared(statements));
  if (counts.back() != 1) return base::transient("someone else has moved the sink's position in the target");
  return {};
}

Result<> Books::record_shape(const schemas::TableSchema& shape) {
  WT_ASSIGN(const Rows owner,
            connection_.run(kRecordShape, {std::to_string(kFormat), shape.name.schema, shape.name.table, writer_.sink,
                                           writer_.source, schemas::encode_schema(shape)}));
  return check_owner({owner.text(0, 0), owner.text(0, 1), shape}, writer_);
}

Result<> Books::record_missing_rows(const schemas::TableName& table, int64_t count) {
  WT_TRY(connection_.run("update waltide.tables set missing_rows = $3 where schema_name = $1 and table_name = $2",
                         {table.schema, table.table, std::to_string(count)}));
  return {};
}

}  // namespace sinks::postgres
