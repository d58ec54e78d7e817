#include "sinks/postgres/postgres_target.h"

#include <algorithm>
#include <set>

#include "base/postgres/advisory_lock.h"
#include "schemas/copy_text.h"
#include "schemas/sql.h"
#include "sinks/database/dump/restored_objects.h"
#include "sinks/postgres/catalog.h"
#include "sinks/postgres/dialect.h"
#include "sinks/postgres/inheritance.h"
#include "sinks/postgres/lock_waits.h"
#include "sinks/postgres/restored_schema.h"
#include "sinks/postgres/suspensions.h"
#include "sinks/postgres/tables.h"
#include "sinks/postgres/types.h"

namespace sinks::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::quote_name;
using base::pg::Rows;
using database::Fault;
using database::Statement;
using database::Table;
using schemas::quoted_table;
using schemas::Row;

constexpr size_t kCopyBufferBytes = 64 << 10;
constexpr base::Millis kRowWait{50};

// The position commits with the rows, so a commit that the target loses is simply applied again. The rows of a bulk
// statement have no statistics, and are always best matched through the key's index. The rows that are looked for in a
// table without one are among its first.
constexpr const char* kSessionSettings =
    "set synchronous_commit = off; set enable_hashjoin = off; set enable_mergejoin = off;"
    "set synchronize_seqscans = off";

// A server restored from the source's backup has its identifier, but not its slot.
constexpr const char* kIsSourceQuery = R"(
  select from pg_control_system(), pg_replication_slots
  where system_identifier::text = $1 and current_database() = $2 and slot_name = $3 and database = $2)";

class PostgresTarget : public database::Target {
 public:
  PostgresTarget(Connection connection, bool triggers_disabled, std::stop_token stop)
      : connection_(std::move(connection)), triggers_disabled_(triggers_disabled), stop_(std::move(stop)) {}

  void configure(const database::Options& options) override {
    if (!options.full_schema) return;
    restored_.emplace(*this, connection_, schema_objects_, *options.full_schema, stop_);
    schema_objects_.expect_restored();
  }

  [[nodiscard]] const database::Dialect& dialect() const override { return dialect_; }
  [[nodiscard]] database::InspectSession inspector() const override {
    return session_inspector(connection_.url(), connection_.backend_pid());
  }

  Result<database::TextRows> query(const Statement& statement) override {
    WT_ASSIGN(const Rows rows, connection_.run(statement.sql, statement.parameters));
    database::TextRows text_rows(rows.size(), std::vector<database::Parameter>(rows.width()));
    for (int row = 0; row < rows.size(); ++row) {
      for (int column = 0; column < rows.width(); ++column) {
        if (!rows.is_null(row, column)) text_rows[row][column] = rows.text(row, column);
      }
    }
    return text_rows;
  }

  Result<std::vector<int64_t>> run(std::span<const Statement> statements) override {
    WT_ASSIGN(const std::vector<Rows> results, connection_.run_prepared(statements));
    std::vector<int64_t> counts(results.size());
    std::ranges::transform(results, counts.begin(), &Rows::affected);
    return counts;
  }

  Result<> scan(const std::string& sql, size_t columns, const Visitor& visit) override {
    WT_TRY(connection_.begin_copy(fmt::format("copy ({}) to stdout", sql)));
    for (schemas::CopyLineParser parser;;) {
      WT_ASSIGN(const auto line, connection_.get_copy());
      if (line.ended) return {};
      if (line.data.empty()) {
        WT_TRY(connection_.wait_readable(kRowWait));
        continue;
      }
      WT_ASSIGN(const Row row, parser.parse(line.data, columns));
      WT_TRY(visit(row));
    }
  }

  [[nodiscard]] Fault fault() const override {
    const std::string& sqlstate = connection_.sqlstate();
    if (sqlstate == "23505") return Fault::kUnique;
    if (sqlstate == "23503" || sqlstate == "23001") return Fault::kForeignKey;
    if (sqlstate == "428C9") return Fault::kIdentity;
    if (sqlstate.starts_with("23")) return Fault::kConstraint;
    return sqlstate.starts_with("22") || sqlstate == "42804" ? Fault::kValue : Fault::kOther;
  }

  Result<> check_origin(const database::Writer& writer) override {
    const stream::Origin& origin = writer.origin;
    WT_ASSIGN(const Rows same, connection_.run(kIsSourceQuery, {origin.system_id, origin.database, origin.slot}));
    return same.empty() ? Result<>() : target_is_source(writer.source);
  }

  Result<bool> take_over_session(const std::string& name) override {
    return base::pg::take_over_lock(connection_, name);
  }

  Result<> lock_exclusive(const std::string& name) override {
    WT_TRY(connection_.run("select pg_advisory_xact_lock(hashtextextended($1, 0))", {"waltide " + name}));
    return {};
  }

  Result<> prepare_access(const Table& table, Use use) override {
    WT_TRY(use_operators_of(table));
    open_.used_types = open_.used_types || (use != Use::kRead && !table.types.empty());
    WT_TRY(suspensions_.suspend(table, use != Use::kRead));
    if (triggers_disabled_ || use == Use::kRead) return {};
    if (const auto unsafe = unsafe_keys_.find(table.name);
        unsafe != unsafe_keys_.end() && open_.held.insert(table.name).second)
      WT_TRY(schema_objects_.hold_foreign_keys(table.name, unsafe->second));
    // A copy brings rows in any order.
    const bool constrained = table.has_foreign_keys || table.converters.empty();
    if (use == Use::kWriteWhileCopying && constrained && open_.freed.insert(table.name).second)
      WT_TRY(schema_objects_.set_aside_foreign_keys(table.name, std::nullopt));
    return {};
  }

  Result<> commit() override {
    const Transaction ending = std::exchange(open_, {});
    WT_TRY(suspensions_.resume(ending.has_altered));
    for (const schemas::TableName& table : ending.unchecked) {
      const Result<> checked = ending.freed.empty() ? schema_objects_.restore_foreign_keys(table) : Result<>();
      if (!checked) return base::within(checked.error(), "the target refused a change to table {}", table.text());
    }
    return execute("commit");
  }

  Result<> rollback() override {
    const bool used_types = std::exchange(open_, {}).used_types;
    suspensions_.forget_transaction();
    WT_TRY(execute("rollback"));
    // It may have failed because another connection changed a type.
    return used_types ? forget_statements() : Result<>();
  }

  Result<> insert_rows(const Table& table, std::span<const Row> rows) override {
    WT_TRY(connection_.begin_copy(copy_in_sql(table)));
    while (!rows.empty()) {
      buffer_.clear();
      for (; !rows.empty() && buffer_.size() < kCopyBufferBytes; rows = rows.subspan(1))
        schemas::append_copy_line(buffer_, rows.front());
      WT_TRY(connection_.put_copy(buffer_));
    }
    return connection_.end_copy();
  }

  Result<int64_t> run_join(const Statement& statement) override {
    WT_TRY(execute("set local enable_hashjoin = on; set local enable_mergejoin = on; set local enable_nestloop = off"));
    WT_ASSIGN(const Rows done, connection_.run(statement.sql, statement.parameters));
    WT_TRY(
        execute("set local enable_hashjoin = off; set local enable_mergejoin = off; set local enable_nestloop = on"));
    return done.affected();
  }

  Result<database::FoundTable> find(const schemas::TableName& name) override {
    WT_ASSIGN(std::vector<database::FoundTable> found, find_all({&name, 1}));
    return std::move(found.front());
  }

  Result<std::vector<database::FoundTable>> find_all(std::span<const schemas::TableName> names) override {
    // With a search path, types would be printed without their schemas.
    if (!std::exchange(open_.path, {}).empty()) WT_TRY(execute("set local search_path = ''"));
    WT_ASSIGN(std::vector<InspectedTable> inspected, find_tables(connection_, names, restored_.has_value()));
    const auto has_no_key = [](const database::FoundTable& table) {
      return std::ranges::none_of(table.uniques, &database::FoundTable::Unique::primary);
    };
    std::vector<schemas::TableName> may_lack_something;
    for (size_t at = 0; at < names.size(); ++at) {
      const database::FoundTable& table = inspected[at].table;
      if (table.exists && names[at].schema != "waltide" && (!triggers_disabled_ || has_no_key(table)))
        may_lack_something.push_back(names[at]);
    }
    WT_ASSIGN(const SchemaObjects::SetAside aside,
              schema_objects_.find_set_aside(may_lack_something, !triggers_disabled_));
    std::vector<database::FoundTable> found;
    for (size_t at = 0; at < names.size(); ++at) {
      database::FoundTable& table = found.emplace_back(std::move(inspected[at].table));
      suspensions_.note(names[at], std::move(inspected[at].suspensions));
      table.has_foreign_keys =
          table.has_foreign_keys || (table.exists && aside.foreign_keys.contains(quoted_table(names[at])));
      table.has_deferred_key = has_no_key(table) && aside.keys.contains(quoted_table(names[at]));
    }
    return found;
  }

  Result<> validate_table(const Table& table, const schemas::TableSchema& source,
                          const database::Writer& writer) override {
    WT_ASSIGN(const auto verdicts, validate(std::array{database::TablePair{&table, &source}}, writer));
    return verdicts.front() ? Result<>() : base::Failure(verdicts.front().error());
  }

  Result<std::vector<bool>> validate_all(std::span<const database::TablePair> tables,
                                         const database::Writer& writer) override {
    WT_ASSIGN(const auto verdicts, validate(tables, writer));
    std::vector<bool> passed;
    passed.reserve(verdicts.size());
    for (const Result<UnsafeKeys>& verdict : verdicts) passed.push_back(verdict.has_value());
    return passed;
  }

  Result<bool> create_all(std::span<const Table> tables) override {
    WT_ASSIGN(const bool created, create_tables(connection_, tables));
    if (!created) return false;
    WT_TRY(forget_statements());
    WT_TRY(schema_objects_.plan_new(tables));
    return true;
  }

  Result<> create(const Table& table) override {
    WT_TRY(create_table(connection_, schema_objects_, table));
    return forget_statements();
  }

  Result<bool> alter(const Table* before, const Table& table, const database::Alteration& alteration) override {
    WT_TRY(forget_statements());
    open_.has_altered = true;
    if (alteration.add_key || !alteration.retyped.empty()) WT_TRY(prepare_access(table, Use::kWrite));
    if (!restored_ || before == nullptr) return alter_table(connection_, schema_objects_, before, table, alteration);
    if (open_.remade.contains(table.name)) return false;
    WT_TRY(restored_->drop_dependents(*before, table, alteration));
    WT_TRY(execute("savepoint alteration"));
    Result<bool> altered = alter_table(connection_, schema_objects_, before, table, alteration);
    // These are of a partition key, and of a typed table.
    if (altered || (connection_.sqlstate() != "42P16" && connection_.sqlstate() != "42809")) return altered;
    WT_TRY(execute("rollback to savepoint alteration"));
    WT_TRY(restored_->remake(table));
    open_.remade.insert(table.name);
    return false;
  }

  Result<> rename(const Table& before, const Table& table) override {
    WT_TRY(forget_statements());
    WT_ASSIGN(const bool has_list, has_schema_object_list(connection_));
    if (has_list) WT_TRY(builder_.prepare_for_ddl(before));
    return rename_table(connection_, schema_objects_, before, table);
  }

  Result<> create_seen_keys(const Table& seen_keys, const Table& table) override {
    const std::string columns = schemas::column_list(table, table.key);
    WT_TRY(execute(fmt::format("drop table if exists {0}; create table {0} as select {1} from {2} with no data",
                               quoted_table(seen_keys.name), columns, quoted_table(table.name))));
    // Only rows that collide are looked up one by one.
    if (table.uniques.empty()) return {};
    return execute(fmt::format("create index on {} ({})", quoted_table(seen_keys.name), columns));
  }

  Result<> drop_seen_keys(const schemas::TableName& seen_keys) override {
    return execute("drop table if exists " + quoted_table(seen_keys));
  }

  Result<> drop_own_tables() override {
    WT_TRY(execute("drop table if exists waltide.extras, waltide.restored"));
    // It stays if it has anything else, such as a sink's history.
    WT_TRY(try_run(connection_, "drop schema waltide"));
    return {};
  }

  Result<> prepare_types(const schemas::TableSchema& table, const database::KnownTypes& known) override {
    if (!std::exchange(open_.path, {}).empty()) WT_TRY(execute("set local search_path = ''"));
    return postgres::prepare_types(connection_, table, known);
  }

  Result<> secure_rows(const schemas::TableName& table) override {
    const std::string name = quoted_table(table);
    WT_ASSIGN(const Rows open,
              connection_.run("select from pg_class where oid = to_regclass($1) and not relrowsecurity "
                              "and pg_has_role(relowner, 'usage')",
                              {name}));
    return open.empty() ? Result<>() : execute(fmt::format("alter table {} enable row level security", name));
  }

  Result<> plan_schema_objects(const Table* before, const Table& table) override {
    if (restored_) WT_TRY(database::note_kept_table(*this, table));
    return schema_objects_.plan(before, table);
  }

  Result<database::BuildProgress> build_schema_objects(const database::BuildScope& scope) override {
    return builder_.build(scope, suspensions_.tables());
  }

  [[nodiscard]] bool has_finished_a_build() const override { return builder_.has_finished_a_build(); }
  Result<bool> defer_key(const Table& table) override { return builder_.defer_key(table); }

  Result<> detach_dropped_children(std::span<const schemas::TableName> parents,
                                   std::span<const schemas::TableName> live) override {
    // Timing out before PostgreSQL's deadlock check runs means that a reader is never the one to be aborted.
    WT_TRY(execute("begin; set local lock_timeout = '500ms'"));
    Result<> cut = cut_child_links(connection_, parents, live);
    const bool locked = !cut && connection_.sqlstate() == "55P03";
    WT_TRY(execute(cut ? "commit" : "rollback"));
    return locked ? Result<>() : cut;
  }

  Result<bool> release_leftovers(const std::set<schemas::TableName>& leftovers) override {
    return schema_objects_.release_leftovers(leftovers);
  }

  Result<bool> restore_schema(const std::set<schemas::TableName>& new_tables, bool is_needed) override {
    return restored_ ? restored_->restore(new_tables, is_needed) : false;
  }

  Result<bool> add_default_partitions(const Table& table) override {
    return restored_ ? restored_->add_default_partitions(table) : false;
  }

  Result<std::vector<database::UnbuiltObject>> unbuilt(std::span<const Table* const> tables, bool at_cutover) override {
    return schema_objects_.unbuilt(tables, at_cutover);
  }

  Result<bool> relax_constraint(const Table& table, Fault fault, const base::Error& error, bool sweeping) override {
    if (fault == Fault::kIdentity) return suspensions_.suspend_identities(table);
    if (fault != Fault::kForeignKey) {
      WT_ASSIGN(const bool relaxed, schema_objects_.relax_constraint(table, fault, error, sweeping));
      const bool may_be_restored = restored_ && (fault == Fault::kUnique || fault == Fault::kConstraint);
      return relaxed || !may_be_restored ? relaxed : restored_->drop_constraint(table, error);
    }
    // The source checked at the end of each statement, which events do not show. So check at the end of the step.
    open_.unchecked.insert(table.name);
    return schema_objects_.set_aside_foreign_keys(table.name, std::nullopt);
  }

 private:
  struct Transaction {
    std::set<std::string> path;              ///< The schemas on the search path.
    std::set<schemas::TableName> held;       ///< Unsafe foreign keys dropped until the cutover.
    std::set<schemas::TableName> freed;      ///< Foreign keys dropped until the copy ends.
    std::set<schemas::TableName> unchecked;  ///< Foreign keys dropped until the commit.
    std::set<schemas::TableName> remade;
    bool used_types = false;
    bool has_altered = false;
  };

  Result<std::vector<Result<UnsafeKeys>>> validate(std::span<const database::TablePair> tables,
                                                   const database::Writer& writer) {
    WT_ASSIGN(std::vector<Result<UnsafeKeys>> verdicts, validate_target_tables(connection_, tables, writer));
    for (size_t at = 0; at < tables.size(); ++at) {
      unsafe_keys_.erase(tables[at].table->name);
      if (verdicts[at] && !verdicts[at]->empty()) unsafe_keys_[tables[at].table->name] = *verdicts[at];
    }
    return verdicts;
  }

  /// Prepared statements hold on to the types that columns had.
  Result<> forget_statements() { return connection_.forget_prepared(); }

  Result<> use_operators_of(const Table& table) {
    // The function of a check or an index may count on the usual search path.
    bool grown = restored_ && open_.path.insert("public").second;
    for (const schemas::UserType& type : table.types) {
      if (type.kind == schemas::UserType::Kind::kExtension) grown = open_.path.insert(type.schema).second || grown;
    }
    if (!grown) return {};
    std::string sql = "set local search_path = pg_catalog";
    for (const std::string& schema : open_.path) sql += ", " + quote_name(schema);
    return execute(sql);
  }

  Connection connection_;
  const bool triggers_disabled_;
  const std::stop_token stop_;
  Dialect dialect_;
  SchemaObjectBuilder builder_{connection_};
  SchemaObjects schema_objects_{connection_, builder_, triggers_disabled_};
  Suspensions suspensions_{connection_};
  std::map<schemas::TableName, UnsafeKeys> unsafe_keys_;
  std::optional<RestoredSchema> restored_;
  Transaction open_;
  std::string buffer_;
};

}  // namespace

base::Failure target_is_source(std::string_view source) {
  return base::fail("the target is the database of source {} itself", source).fix("point the sink at another database");
}

Result<std::unique_ptr<database::Target>> open_target(const std::string& url, const std::stop_token& stop) {
  WT_ASSIGN(Connection connection, Connection::open(url, stop));
  WT_TRY(connection.run(kSessionSettings));
  WT_ASSIGN(const bool triggers_disabled, disable_triggers(connection));
  return std::make_unique<PostgresTarget>(std::move(connection), triggers_disabled, stop);
}

}  // namespace sinks::postgres
