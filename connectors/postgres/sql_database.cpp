#include "connectors/postgres/sql_database.h"

#include "connectors/postgres/catalog/outbox_rows.h"
#include "connectors/postgres/catalog/server_facts.h"
#include "connectors/postgres/copy/table_reader.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Rows;

// A transaction keeps its locks until after it has become visible.
constexpr const char* kWritersQuery = R"(
  with recursive members(oid) as (
    select $1::oid union all select inhrelid from pg_inherits join members on inhparent = members.oid)
  select array_agg(distinct virtualtransaction) from pg_locks
  where locktype = 'relation' and granted and relation in (select oid from members)
    and database = (select oid from pg_database where datname = current_database())
    and mode not in ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock', 'SIReadLock')
    and ($2::text[] is null or virtualtransaction = any($2::text[])))";

constexpr const char* kAlteringQuery = R"(
  select from pg_locks where relation = $1 and granted and mode = 'AccessExclusiveLock'
    and database = (select oid from pg_database where datname = current_database()))";

class SqlDatabase final : public SourceDatabase {
 public:
  SqlDatabase(base::pg::Connection& connection, const Options& options)
      : connection_(connection), options_(options), url_(connection.url()) {}

  Result<CatalogDigest> catalog_digest() override {
    WT_ASSIGN(digest_, postgres::catalog_digest(connection_, digest_));
    return digest_;
  }

  Result<std::string> catalog_activity() override {
    WT_ASSIGN(activity_, postgres::catalog_activity(connection_, activity_));
    return activity_.relations + " " + activity_.writes;
  }

  Result<CatalogScan> scan_catalog(NameHistory names) override {
    WT_ASSIGN(CatalogScan scan, postgres::scan_catalog(connection_, options_, std::move(names)));
    WT_TRY(fit_fixes_to_server(connection_, scan.tables));
    return scan;
  }

  Result<schemas::TableSchema> describe_relation(const Relation& relation, const schemas::TableSchema* known) override {
    return postgres::describe_relation(connection_, relation, known);
  }

  Result<StorageChange> examine_storage(const Table& table, Xid xmin_horizon) override {
    return postgres::examine_storage(connection_, table, xmin_horizon);
  }

  Result<NewRows> count_new_rows(std::span<const PartitionFingerprint> partitions, Xid transaction) override {
    return postgres::count_new_rows(connection_, partitions, transaction);
  }

  Result<bool> is_altered_within_slot(const std::string& oid) override {
    return postgres::is_altered_within_slot(connection_, oid, options_.slot);
  }

  Result<std::set<int32_t>> columns_unaltered_within_slot(Oid table) override {
    return postgres::columns_unaltered_within_slot(connection_, table, options_.slot);
  }

  Result<RowSample> sample_rows(const TableFacts& table, Xid xmin_horizon) override {
    return postgres::sample_rows(connection_, table, xmin_horizon);
  }

  Result<bool> is_blank(Oid table) override { return postgres::is_blank(connection_, table); }
  Result<ChangeCounts> count_changes(Oid table) override { return postgres::count_changes(connection_, table); }

  Result<std::map<Oid, TableSize>> read_sizes(const std::vector<Oid>& tables) override {
    return postgres::read_sizes(connection_, tables);
  }

  Result<PublicationState> read_publication() override {
    return postgres::read_publication(connection_, options_.publication);
  }

  Result<bool> sync_publication(std::span<const TableFacts* const> tables) override {
    return postgres::sync_publication(connection_, options_, tables);
  }

  Result<> publish_outbox(const TableFacts& table) override {
    return postgres::publish_outbox(connection_, options_, table);
  }

  Result<bool> is_published_by(Oid table, Xid transaction) override {
    return postgres::is_published_by(connection_, options_, table, transaction);
  }

  Result<> record_names(const PublicationState& publication, const base::Json& names) override {
    return postgres::record_names(connection_, publication, options_, names);
  }

  Result<SlotState> read_slot() override { return postgres::read_slot(connection_, options_.slot); }

  Result<schemas::Lsn> wal_insert_lsn() override { return select_lsn("select pg_current_wal_insert_lsn()"); }

  Result<schemas::Lsn> write_barrier() override {
    return select_lsn("select pg_logical_emit_message(true, 'waltide', '')");
  }

  Result<std::string> find_writers(Oid table, const std::optional<std::string>& among) override {
    WT_ASSIGN(const Rows rows, connection_.run_prepared({kWritersQuery, {std::to_string(table), among}}));
    return rows.text(0, 0);
  }

  Result<std::vector<OpenTransaction>> find_open_transactions(const std::optional<TableHolders>& holders) override {
    return postgres::find_open_transactions(connection_, holders);
  }

  Result<std::vector<int64_t>> blocking_pids() override {
    WT_ASSIGN(const Rows rows,
              connection_.run("select distinct unnest(pg_blocking_pids(pid)) from pg_locks where not granted"));
    std::vector<int64_t> pids(rows.size());
    for (int row = 0; row < rows.size(); ++row) pids[row] = rows.number(row, 0);
    return pids;
  }

  Result<bool> is_being_altered(Oid table) override {
    WT_ASSIGN(const Rows rows, connection_.run(kAlteringQuery, {std::to_string(table)}));
    return !rows.empty();
  }

  [[nodiscard]] bool failed_on_lock() const override { return connection_.sqlstate() == "55P03"; }

  Result<std::string> print_binary(Oid type, std::string_view bytes) override {
    return connection_.print_binary(type, bytes);
  }

  Result<> check_not_shutting_down() override {
    if (connection_.is_shutting_down())
      return base::transient("PostgreSQL at {} is shutting down", connection_.label());
    return {};
  }

  [[nodiscard]] Result<std::unique_ptr<TableReader>> open_reader(const std::stop_token& stop) const override {
    WT_ASSIGN(auto connection, base::pg::Connection::open(url_, stop));
    return make_table_reader(std::move(connection), options_);
  }

 private:
  Result<schemas::Lsn> select_lsn(const std::string& sql) {
    WT_ASSIGN(const Rows rows, connection_.run(sql));
    return schemas::parse_lsn(rows.view(0, 0)).value_or(schemas::Lsn());
  }

  base::pg::Connection& connection_;
  const Options& options_;
  const std::string url_;
  CatalogDigest digest_;
  CatalogActivity activity_;
};

}  // namespace

std::unique_ptr<SourceDatabase> make_sql_database(base::pg::Connection& connection, const Options& options) {
  return std::make_unique<SqlDatabase>(connection, options);
}

}  // namespace connectors::postgres
