#include "sinks/mysql/mysql_target.h"

#include <mysqld_error.h>

#include <algorithm>
#include <set>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "sinks/database/sql/batch.h"
#include "sinks/mysql/catalog.h"
#include "sinks/mysql/index_keeper.h"
#include "sinks/mysql/indexes.h"
#include "sinks/mysql/lock_waits.h"
#include "sinks/mysql/row_size.h"

namespace sinks::mysql {
namespace {

using base::Result;
using database::Fault;
using database::FoundTable;
using database::Statement;
using database::Table;
using database::TextRows;
using schemas::Row;

constexpr size_t kInsertBytes = 256 << 10;
constexpr int kTakeoverAttempts = 3;
/// A running sink sends a statement every second, so a lock holder that is idle for this long is stale.
constexpr base::Seconds kIdleLockHolderTimeout{5};
constexpr const char* kTableOptions = "engine = InnoDB row_format = dynamic";
constexpr const char* kRowIdType = "bigint unsigned not null auto_increment invisible primary key";

constexpr const char* kWantsKeysQuery =
    "show variables where value = 'ON' and variable_name in "
    "('sql_require_primary_key', 'sql_generate_invisible_primary_key', 'innodb_force_primary_key')";

constexpr const char* kIndexesQuery = R"(
  select index_name, non_unique, column_name, sub_part, collation from information_schema.statistics
  where table_schema = database() and table_name = ? and index_type = 'BTREE' order by index_name, seq_in_index)";

class MysqlTarget : public database::Target {
 public:
  MysqlTarget(std::unique_ptr<Connection> connection, Url url, std::stop_token stop)
      : connection_(std::move(connection)),
        url_(std::move(url)),
        stop_(std::move(stop)),
        dialect_(connection_->is_mariadb(), connection_->max_packet_bytes()) {}

  [[nodiscard]] const database::Dialect& dialect() const override { return dialect_; }
  [[nodiscard]] database::InspectSession inspector() const override {
    return session_inspector(url_, connection_->session());
  }

  Result<TextRows> query(const Statement& statement) override { return connection_->query(statement); }
  Result<std::vector<int64_t>> run(std::span<const Statement> statements) override {
    return connection_->run(statements);
  }
  Result<> scan(const std::string& sql, size_t /*columns*/, const Visitor& visit) override {
    return connection_->scan({sql}, visit);
  }

  [[nodiscard]] Fault fault() const override {
    const unsigned number = connection_->error_number();
    return number == ER_DUP_ENTRY || number == ER_DUP_ENTRY_WITH_KEY_NAME ? Fault::kUnique : Fault::kOther;
  }

  Result<bool> take_over_session(const std::string& name) override {
    const std::string lock = lock_name(name);
    const base::Instant deadline = base::now() + kIdleLockHolderTimeout + base::Seconds(2);
    for (int attempt = 0; attempt < kTakeoverAttempts;) {
      WT_ASSIGN(const TextRows state,
                query(bind_parameters(fmt::format("select get_lock(?, {}), is_used_lock(?)", attempt), {lock, lock})));
      if (state.at(0).at(0) == "1") return true;
      const std::optional<uint64_t> holder = base::parse_number<uint64_t>(state[0][1].value_or(""));
      WT_ASSIGN(const bool is_busy,
                has_rows({fmt::format("select 1 from information_schema.processlist where id = {} and time < {}",
                                      holder.value_or(0), kIdleLockHolderTimeout.count())}));
      if (is_busy && (base::now() > deadline || !base::sleep_for(stop_, base::Millis(50)))) return false;
      if (is_busy) continue;
      ++attempt;
      const Result<> ended = holder ? execute(fmt::format("kill connection {}", *holder)) : Result<>();
      if (!ended && connection_->error_number() != ER_NO_SUCH_THREAD)
        return base::within(ended.error(), "cannot end the connection that works as {}", name);
    }
    return base::transient("another connection to {} still works as {}", url_.label(), name);
  }

  Result<> lock_exclusive(const std::string& name) override {
    const std::string lock = lock_name("transaction " + name);
    for (bool held = locks_.contains(lock); !held;) {
      WT_ASSIGN(const TextRows got, query(bind_parameters("select get_lock(?, 5)", {lock})));
      held = got.at(0).at(0) == "1";
    }
    locks_.insert(lock);
    return {};
  }

  Result<> commit() override {
    WT_TRY(execute("commit"));
    for (const schemas::TableName& seen_keys : std::exchange(seen_keys_to_drop_, {}))
      WT_TRY(execute("drop table if exists " + dialect_.quote_table(seen_keys)));
    return release_locks();
  }

  Result<> rollback() override {
    seen_keys_to_drop_.clear();
    WT_TRY(execute("rollback"));
    return release_locks();
  }

  Result<> insert_rows(const Table& table, std::span<const Row> rows) override { return insert(table, rows, ""); }

  Result<bool> upsert_rows(const Table& table, std::span<const Row> rows) override {
    const auto clause = dialect_.on_conflict(table, table.overwritten(table.all_columns()));
    if (clause) WT_TRY(insert(table, rows, *clause));
    return clause.has_value();
  }

  Result<FoundTable> find(const schemas::TableName& name) override { return find_table(*this, name); }

  Result<> validate_table(const Table& table, const schemas::TableSchema& /*source*/,
                          const database::Writer& /*writer*/) override {
    const std::string& name = table.name.table;
    WT_ASSIGN(
        const TextRows engine,
        query(bind_parameters(
            "select t.engine, transactions from information_schema.tables t left join information_schema.engines e "
            "on e.engine = t.engine where table_schema = database() and table_name = ?",
            {name})));
    if (!engine.empty() && engine[0][1] != "YES") {
      return base::fail("table {} in the target is {}, which has no transactions", name,
                        engine[0][0].value_or("a view"))
          .fix("run ALTER TABLE {} ENGINE = InnoDB; on the target", dialect_.quote(name));
    }
    // MySQL has no way to turn triggers off.
    WT_ASSIGN(const TextRows triggers,
              query(bind_parameters(
                  "select trigger_name from information_schema.triggers where event_object_schema = database() "
                  "and event_object_table = ? and locate('@waltide', action_statement) = 0",
                  {name})));
    if (triggers.empty()) return {};
    return base::fail("table {} in the target has trigger {}, which would act on what the sink writes", name,
                      triggers[0][0].value_or(""))
        .fix(
            "put its body in IF @waltide IS NULL THEN ... END IF to skip the sink's changes, or mention @waltide in it "
            "to "
            "say that it is meant for them");
  }

  Result<> create(const Table& wanted) override {
    const Table table = fit_new_table(wanted, dialect_);
    std::vector<std::string> parts;
    parts.reserve(table.columns.size() + 1);
    for (size_t column = 0; column < table.columns.size(); ++column) parts.push_back(definition(table, column));
    if (!table.keyless())
      parts.push_back(fmt::format("primary key ({})", dialect_.column_list(table, table.primary_key())));
    WT_ASSIGN(const std::string row_id, table.keyless() ? surrogate_key(", ") : std::string());
    return run_ddl(fmt::format("create table {} ({}{}) {}", dialect_.quote_table(table.name), base::join(parts, ", "),
                               row_id, kTableOptions));
  }

  Result<bool> alter(const Table* before, const Table& wanted, const database::Alteration& alteration) override {
    WT_ASSIGN(const FittedTable fitted, make_room(wanted, alteration));
    const Table& table = fitted.table;
    const std::string start = "alter table " + dialect_.quote_table(table.name);
    bool kept = true;
    if (alteration.old_key) WT_TRY(drop_key(table, *alteration.old_key));
    std::vector<std::string> actions;
    actions.reserve(alteration.renamed.size() + alteration.added.size() + alteration.dropped.size());
    for (const std::string& column : alteration.dropped) actions.push_back("drop column " + dialect_.quote(column));
    for (const auto& [from, to] : alteration.renamed)
      actions.push_back(fmt::format("rename column {} to {}", dialect_.quote(from), dialect_.quote(to)));
    for (const size_t column : fitted.widened) actions.push_back("modify " + definition(table, column));
    for (const size_t column : alteration.added) actions.push_back("add column " + definition(table, column));
    if (!actions.empty()) WT_TRY(run_ddl(start + " " + base::join(actions, ", ")));
    const std::string empty = "delete from " + dialect_.quote_table(table.name);
    WT_ASSIGN(const std::vector<size_t> retyped, in_order_of_retyping(table, alteration.retyped));
    for (const size_t column : retyped) {
      WT_ASSIGN(const std::string reindex, keep_indexes(table, column));
      const std::string clear = fmt::format("update {} set {} = null", dialect_.quote_table(table.name),
                                            dialect_.quote(table.columns[column].name));
      WT_TRY(run_ddl_with_fallbacks(fmt::format("{} modify {}{}", start, definition(table, column), reindex),
                                    table.shared() ? std::vector<std::string>() : std::vector{clear, empty}, kept));
    }
    if (!alteration.add_key) return kept;
    WT_ASSIGN(const FoundTable found, find(table.name));
    const bool has_primary = std::ranges::any_of(found.uniques, &FoundTable::Unique::primary);
    WT_ASSIGN(const bool has_row_id,
              has_rows(bind_parameters("select 1 from information_schema.columns where table_schema = database() and "
                                       "table_name = ? and column_name = ? and extra like '%invisible%'",
                                       {table.name.table, kRowId})));
    // The sink must not delete the rows of an existing table that it is adopting.
    WT_TRY(run_ddl_with_fallbacks(
        fmt::format("{} {}add {} ({})", start, has_row_id ? fmt::format("drop column {}, ", kRowId) : "",
                    has_primary ? "unique" : "primary key", dialect_.column_list(table, table.primary_key())),
        before == nullptr || table.shared() ? std::vector<std::string>() : std::vector{empty}, kept));
    return kept;
  }

  Result<> rename(const Table& before, const Table& table) override {
    return run_ddl(
        fmt::format("rename table {} to {}", dialect_.quote_table(before.name), dialect_.quote_table(table.name)));
  }

  Result<> create_seen_keys(const Table& seen_keys, const Table& table) override {
    const std::string name = dialect_.quote_table(seen_keys.name);
    WT_ASSIGN(const FoundTable found, find(table.name));
    WT_ASSIGN(const FoundTable old, find(seen_keys.name));
    std::vector<std::string> wanted;
    std::vector<std::string> present;
    present.reserve(old.columns.size());
    for (const schemas::Column& column : seen_keys.columns) {
      if (const FoundTable::Column* there = dialect_.find_column(found, column.name))
        wanted.push_back(definition(*there));
    }
    for (const FoundTable::Column& column : old.columns) present.push_back(definition(column));
    seen_keys_to_drop_.erase(seen_keys.name);
    if (wanted == present) return execute("delete from " + name);
    // On this connection, DDL would commit half a step.
    WT_ASSIGN(const std::string row_id, surrogate_key(", "));
    WT_ASSIGN(const auto side, Connection::open(url_, stop_));
    const Statement statements[] = {
        {"set lock_wait_timeout = 10"},
        {"drop table if exists " + name},
        {fmt::format("create table {} ({}{}, index ({})) {}", name, base::join(wanted, ", "), row_id,
                     dialect_.column_list(seen_keys, seen_keys.all_columns()), kTableOptions)}};
    WT_TRY(side->run(statements));
    return {};
  }

  Result<> drop_seen_keys(const schemas::TableName& seen_keys) override {
    seen_keys_to_drop_.insert(seen_keys);
    return {};
  }

  Result<database::BuildProgress> build_schema_objects(const database::BuildScope& scope) override {
    return indexes_.build(scope);
  }

  Result<std::vector<database::UnbuiltObject>> unbuilt(std::span<const Table* const> tables,
                                                       bool /*at_cutover*/) override {
    return indexes_.unbuilt(tables);
  }

  Result<> analyze(const Table& table) override { return execute("analyze table " + dialect_.quote_table(table.name)); }

  Result<bool> has_constraint(const Table& table, const std::string& name) override {
    return has_rows(
        bind_parameters("select 1 from information_schema.table_constraints where table_schema = database() "
                        "and table_name = ? and constraint_name = ?",
                        {table.name.table, name}));
  }

 private:
  /// Locks belong to the whole server, and their names have up to 64 characters.
  [[nodiscard]] std::string lock_name(const std::string& name) const {
    std::string lock = "waltide ";
    base::append_hex(lock, base::sha256(url_.database + " " + name).substr(0, 16));
    return lock;
  }

  Result<> release_locks() {
    for (const std::string& lock : std::exchange(locks_, {}))
      WT_TRY(query(bind_parameters("select release_lock(?)", {lock})));
    return {};
  }

  [[nodiscard]] std::string definition(const Table& table, size_t column) const {
    return dialect_.quote(table.columns[column].name) + " " + dialect_.column_type(table, column);
  }

  [[nodiscard]] std::string definition(const FoundTable::Column& column) const {
    return fmt::format("{} {}{} null", dialect_.quote(column.name), column.type,
                       column.collation.empty() ? "" : " collate " + column.collation);
  }

  /// DDL commits, even if it fails.
  Result<> run_ddl(const std::string& sql) {
    Result<> done = execute(sql);
    if (!done && connection_->error_number() == ER_TOO_BIG_ROWSIZE && !connection_->is_mariadb())
      done.error().fix = "grant the sink's user SESSION_VARIABLES_ADMIN, and start the sink again";
    const Result<> begun = begin();
    return done ? begun : done;
  }

  /// Runs the DDL. While existing rows make it fail, runs the next of the `fallbacks` and tries again.
  Result<> run_ddl_with_fallbacks(const std::string& sql, const std::vector<std::string>& fallbacks, bool& kept) {
    Result<> done = run_ddl(sql);
    for (const std::string& fallback : fallbacks) {
      if (done || done.error().kind == base::ErrorKind::kTransient || !connection_->is_data_error()) break;
      kept = false;
      std::ignore = execute(fallback);
      done = run_ddl(sql);
    }
    return done;
  }

  /// Drops those of the sink's indexes that are in the alteration's way, and chooses types with which a row fits.
  Result<FittedTable> make_room(const Table& table, const database::Alteration& alteration) {
    WT_ASSIGN(const std::vector<std::string> drops, indexes_.make_way(table, alteration));
    for (const std::string& drop : drops) {
      // Someone's foreign key may need the index, and the alteration may work all the same.
      const Result<> dropped = run_ddl(drop);
      if (!dropped && dropped.error().kind == base::ErrorKind::kTransient) return base::Failure(dropped.error());
    }
    if (alteration.added.empty() && alteration.retyped.empty()) return FittedTable{table};
    WT_ASSIGN(const FoundTable found, find(table.name));
    WT_ASSIGN(const std::vector<database::PlainIndex> indexes, indexes_.list(table));
    return fit_altered_table(table, alteration, found, indexes, dialect_);
  }

  Result<> drop_key(const Table& table, const FoundTable::Unique& key) {
    WT_ASSIGN(const FoundTable found, find(table.name));
    const std::string start = "alter table " + dialect_.quote_table(table.name);
    std::string sql = fmt::format("{} drop index {}", start, dialect_.quote(key.name));
    for (const std::string& column : key.columns) {
      if (const FoundTable::Column* there = dialect_.find_column(found, column))
        sql += ", modify " + definition(*there);
    }
    WT_ASSIGN(const std::string row_id, key.primary ? surrogate_key(", add column ") : std::string());
    return run_ddl(sql + row_id);
  }

  /// `lead` and the definition of a row id, if the server wants each table to have a primary key.
  Result<std::string> surrogate_key(std::string_view lead) {
    WT_ASSIGN(const bool wanted, has_rows({kWantsKeysQuery}));
    return wanted ? fmt::format("{}{} {}", lead, kRowId, kRowIdType) : "";
  }

  /// The key's string columns share one length limit, so those that shrink are altered first.
  Result<std::vector<size_t>> in_order_of_retyping(const Table& table, std::vector<size_t> columns) {
    if (columns.size() < 2) return columns;
    WT_ASSIGN(const FoundTable found, find(table.name));
    std::ranges::sort(columns, {}, [&](size_t column) {
      const FoundTable::Column* there = dialect_.find_column(found, table.columns[column].name);
      const bool shrinks = there != nullptr && length_of(dialect_.column_type(table, column)) < length_of(there->type);
      return std::pair(!shrinks, column);
    });
    return columns;
  }

  /// What must follow the column's MODIFY for the indexes that it is in to stay.
  Result<std::string> keep_indexes(const Table& table, size_t column) {
    if (!dialect_.column_type(table, column).starts_with("long")) return "";
    WT_ASSIGN(const FoundTable found, find(table.name));
    WT_ASSIGN(const TextRows rows, query(bind_parameters(kIndexesQuery, {table.name.table})));
    std::vector<Index> indexes;
    for (const auto& row : rows) {
      if (indexes.empty() || indexes.back().name != row[0]) indexes.push_back({row[0].value_or(""), row[1] == "0"});
      const FoundTable::Column* there = dialect_.find_column(found, row[2].value_or(""));
      indexes.back().parts.push_back({row[2].value_or(""), base::parse_number<int64_t>(row[3].value_or("")),
                                      there == nullptr ? 0 : length_of(there->type), row[4] == "D"});
    }
    std::string actions;
    for (const Index& index : indexes) {
      // MariaDB keeps whole values unique, by their hashes.
      if (index.unique && index.name != "PRIMARY" && connection_->is_mariadb()) continue;
      if (const auto remade = with_prefixes(index, table.columns[column].name, dialect_)) actions += ", " + *remade;
    }
    return actions;
  }

  Result<> insert(const Table& table, std::span<const Row> rows, const std::string& ending) {
    const std::string start = dialect_.insert_into(table) + " values ";
    Statement statement;
    for (const Row& row : rows) {
      statement.sql += statement.sql.empty() ? start : ",";
      for (size_t column = 0; column < row.size(); ++column) {
        statement.sql += column == 0 ? '(' : ',';
        row[column].is_null() ? void(statement.sql += "null")
                              : append_literal(statement.sql, row[column].text, literal_for(table.converters[column]));
      }
      statement.sql += ')';
      if (statement.sql.size() < kInsertBytes && &row != &rows.back()) continue;
      statement.sql += ending;
      WT_TRY(run_one(statement));
      statement.sql.clear();
    }
    return {};
  }

  const std::unique_ptr<Connection> connection_;
  const Url url_;
  const std::stop_token stop_;
  const Dialect dialect_;
  IndexKeeper indexes_{*this};
  std::set<std::string> locks_;
  std::set<schemas::TableName> seen_keys_to_drop_;
};

}  // namespace

Result<std::unique_ptr<database::Target>> open_target(const std::string& url, const std::stop_token& stop) {
  WT_ASSIGN(Url parsed, Url::parse(url));
  WT_ASSIGN(auto connection, Connection::open(parsed, stop));
  // InnoDB would refuse a table whose largest conceivable row does not fit, though the real ones do. A row that does
  // not fit fails either way. MySQL lets only some users set this.
  const Result<TextRows> relaxed = connection->query({"set session innodb_strict_mode = off"});
  if (!relaxed && relaxed.error().kind == base::ErrorKind::kTransient) return base::Failure(relaxed.error());
  return std::make_unique<MysqlTarget>(std::move(connection), std::move(parsed), stop);
}

}  // namespace sinks::mysql
