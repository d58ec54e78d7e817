#include "sinks/postgres/postgres_target.h"

#include "base/log.h"
#include "sinks/postgres/batch_writer.h"
#include "sinks/postgres/books.h"
#include "sinks/postgres/shaper.h"

namespace sinks::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;
using schemas::TableSchema;

// The position commits with the rows, so a commit that the target loses is simply applied again. Staged rows have no
// statistics, and are always best matched through the key's index.
constexpr const char* kSessionSettings =
    "set synchronous_commit = off; set enable_hashjoin = off; set enable_mergejoin = off; set temp_buffers = '32MB'";

// A server restored from the source's backup has its identifier, but not its slot.
constexpr const char* kIsSourceQuery = R"(
  select from pg_control_system(), pg_replication_slots
  where system_identifier::text = $1 and current_database() = $2 and slot_name = $3 and database = $2)";

class PostgresTarget : public database::Target {
 public:
  PostgresTarget(Connection connection, std::string url, database::Writer writer, std::stop_token stop)
      : connection_(std::move(connection)), url_(std::move(url)), writer_(std::move(writer)), stop_(std::move(stop)) {}

  Result<database::LogPosition> take_over() override {
    const schemas::Origin& origin = writer_.origin;
    WT_ASSIGN(const Rows same, connection_.run(kIsSourceQuery, {origin.system_id, origin.database, origin.slot}));
    if (!same.empty()) return target_is_source(writer_.source);
    WT_TRY(connection_.run(kSessionSettings));
    WT_TRY(silence_triggers(connection_));
    WT_ASSIGN(database::LogPosition position, books_.open());
    WT_ASSIGN(owned_, read_owned_tables(connection_));
    std::erase_if(owned_, [&](const auto& entry) { return !check_owner(entry.second, writer_); });
    return position;
  }

  Result<> prepare_types(const TableSchema& schema) override {
    if (schema.types.empty()) return {};
    WT_ASSIGN(Connection side, Connection::open(url_, stop_));
    // Our own open transaction could be what it waits for.
    WT_TRY(side.run("set lock_timeout = '5s'"));
    return create_types(side, schema);
  }

  Result<> begin(const database::LogPosition& next) override { return books_.begin(next); }

  [[nodiscard]] bool has_shape(const TableSchema& schema) const override {
    const auto found = owned_.find(schema.name);
    return found != owned_.end() && found->second.shape.version == schema.version;
  }

  Result<> reshape(const TableSchema& schema) override {
    WT_TRY(books_.record_shape(schema));
    WT_TRY(prepare_types(schema));
    if (const auto known = owned_.find(schema.name); known == owned_.end()) {
      WT_TRY(explained(create_or_adopt(connection_, schema, writer_.existing), schema));
    } else {
      WT_TRY(explained(alter_table(connection_, known->second.shape, schema), schema));
      WT_TRY(connection_.forget_prepared());
    }
    owned_[schema.name].shape = schema;
    return {};
  }

  Result<> apply(database::Batch& batch) override {
    const Result<BatchWriter::Missing> missing = rows_.write(batch);
    if (!missing && missing.error().kind == base::ErrorKind::kTransient) return base::Failure(missing.error());
    if (!missing) {
      base::Error error = base::within(missing.error(), "the target refused a change").error();
      if (error.fix.empty()) error.fix = "mend that in the target, and the sink goes on by itself";
      return base::Failure(error);
    }
    for (const auto& [table, count] : *missing) {
      WT_TRY(books_.record_missing_rows(table, owned_.at(table).missing_rows += count));
      base::log_error("sink {}: {}", writer_.sink, damage(table)->text());
    }
    return note_repairs(batch);
  }

  Result<> commit() override {
    WT_TRY(connection_.run("commit"));
    return {};
  }

  Result<> ping() override {
    WT_TRY(connection_.run("select"));
    return {};
  }

  [[nodiscard]] std::optional<base::Error> damage(const schemas::TableName& table) const override {
    const auto found = owned_.find(table);
    if (found == owned_.end() || found->second.missing_rows == 0) return std::nullopt;
    return base::fail("table {} in the target lacks {} rows that the source has updated", table.text(),
                      found->second.missing_rows)
        .fix(
            "let nothing else delete from it; to copy it again, drop it from the source's publication, and Waltide "
            "adds it back")
        .error();
  }

 private:
  /// Our own refusals name their table. The server's do not always.
  static Result<> explained(Result<> result, const TableSchema& schema) {
    if (result || result.error().message.contains(schema.name.text())) return result;
    return base::within(result.error(), "cannot prepare table {} in the target", schema.name.text());
  }

  Result<> note_repairs(const database::Batch& batch) {
    const TableSchema* last = nullptr;
    for (const database::Change& change : batch.changes()) {
      const bool mends = change.repairs || change.kind == database::Change::Kind::kTruncate;
      if (!mends || std::exchange(last, change.table) == change.table) continue;
      if (std::exchange(owned_.at(last->name).missing_rows, 0) > 0) WT_TRY(books_.record_missing_rows(last->name, 0));
    }
    return {};
  }

  Connection connection_;
  const std::string url_;
  const database::Writer writer_;
  const std::stop_token stop_;
  Books books_{connection_, writer_};
  BatchWriter rows_{connection_};
  std::map<schemas::TableName, OwnedTable> owned_;
};

}  // namespace

base::Failure target_is_source(std::string_view source) {
  return base::fail("the target is the database of source {} itself", source).fix("point the sink at another database");
}

database::OpenTarget target_at(std::string url) {
  return [url = std::move(url)](const database::Writer& writer,
                                const std::stop_token& stop) -> Result<std::unique_ptr<database::Target>> {
    WT_ASSIGN(Connection connection, Connection::open(url, stop));
    return std::make_unique<PostgresTarget>(std::move(connection), url, writer, stop);
  };
}

Result<std::vector<base::Error>> check_target(Connection& target, const database::Writer& writer,
                                              std::span<const TableSchema> tables) {
  std::vector<base::Error> problems;
  WT_ASSIGN(
      const Rows rights,
      target.run(
          "select pg_is_in_recovery(), has_database_privilege(current_database(), 'create') "
          "or to_regnamespace('waltide') is not null, quote_ident(current_database()), quote_ident(current_user)"));
  if (rights.flag(0, 0))
    problems.push_back(base::fail("the target is a standby").fix("point the sink at a primary").error());
  if (!rights.flag(0, 1)) {
    problems.push_back(base::fail("role {} may not create schema waltide in the target", rights.view(0, 3))
                           .fix("run GRANT CREATE ON DATABASE {} TO {};", rights.view(0, 2), rights.view(0, 3))
                           .error());
  }
  WT_TRY(silence_triggers(target));
  WT_ASSIGN(const auto owned, read_owned_tables(target));
  for (const TableSchema& table : tables) {
    WT_ASSIGN(const FoundTable found, find_table(target, table.name));
    const auto owner = owned.find(table.name);
    const Result<> usable =
        owner != owned.end() ? check_owner(owner->second, writer) : check_adoptable(found, table, writer.existing);
    if (!usable) problems.push_back(usable.error());
  }
  return problems;
}

}  // namespace sinks::postgres
