#include "tests/sim/pipeline/model_session.h"

#include <deque>

#include "base/text/text.h"
#include "connectors/postgres/copy/table_reader.h"

namespace sim::pipeline {
namespace {

using base::Result;
using postgres::Oid;

constexpr Oid kFirstOid = 20'000;
constexpr Oid kInt4Oid = 23;
constexpr Oid kTextOid = 25;

TableId table_of(Oid oid) { return static_cast<TableId>(oid - kFirstOid); }

postgres::TableFacts facts_of(TableId table, const connectors::SourceSpec& spec) {
  postgres::TableFacts facts{.relation = relation_of(table), .published = true};
  facts.schema = {.name = facts.relation.name, .has_old_rows = facts.relation.full_identity, .oid = facts.relation.oid};
  facts.schema.objects.emplace();
  if (table == kAccounts) facts.schema.key = {0};
  facts.fingerprint = {.oid = facts.relation.oid, .membership = "all", .always_member = true, .storage = "1"};
  for (const postgres::RelationColumn& column : facts.relation.columns) {
    const bool is_text = column.type == kTextOid;
    facts.schema.columns.push_back({column.name, is_text ? "text" : "integer",
                                    is_text ? schemas::ValueKind::kText : schemas::ValueKind::kInteger});
    facts.fingerprint.columns.push_back({.number = ++facts.fingerprint.numbered,
                                         .name = column.name,
                                         .type = facts.schema.columns.back().type,
                                         .in_key = column.in_identity});
    facts.schema.identities.push_back({facts.fingerprint.numbered, column.type});
  }
  facts.logged = postgres::logged_schema(connectors::Projection::plan(facts.schema, {}).value(), spec);
  return facts;
}

class ModelTableReader final : public postgres::TableReader {
 public:
  explicit ModelTableReader(const Session& session) : session_(session) {}
  ~ModelTableReader() override { unlock(); }

  Result<std::variant<postgres::Snapshot, Obstacle>> begin(const postgres::TableFacts& facts) override {
    return session_.ask<std::variant<postgres::Snapshot, Obstacle>>(
        [&]() -> std::variant<postgres::Snapshot, Obstacle> {
          const TableId table = table_of(facts.relation.oid);
          if (session_.database.is_locked(table)) return Obstacle::kLocked;
          ++session_.database.readers[locked_.emplace(table)];
          seen_ = session_.database.visible()[table];
          return session_.database.snapshot();
        });
  }

  Result<> end() override {
    return session_.ask<void>([this] { unlock(); });
  }

  Result<Plan> plan(const postgres::TableFacts& /*table*/, const postgres::KeyValues& after,
                    size_t max_parts) override {
    Plan plan{seen_.size()};
    for (const auto& [key, row] : seen_) {
      if (key > bound(after, -1) && plan.splits.size() + 1 < max_parts && session_.world.chance(0.1))
        plan.splits.push_back({row[0]});
    }
    return plan;
  }

  Result<> query_range(const postgres::TableFacts& /*table*/, const postgres::KeyRange& range,
                       const postgres::PartitionChanges& /*only*/, size_t limit) override {
    return select(limit,
                  [&](int64_t key) { return key > bound(range.after, -1) && key <= bound(range.through, INT64_MAX); });
  }

  Result<> query_keys(const postgres::TableFacts& /*table*/, const std::set<postgres::KeyValues>& keys) override {
    return select(SIZE_MAX, [&](int64_t key) { return keys.contains({std::to_string(key)}); });
  }

  Result<> query_all(const postgres::TableFacts& /*table*/) override {
    return select(SIZE_MAX, [](int64_t /*key*/) { return true; });
  }

  Result<std::optional<schemas::Row>> next_row(size_t /*columns*/) override {
    if (selected_.empty()) return std::nullopt;
    std::ranges::transform(*selected_.front(), cells_.begin(),
                           [](const std::string& text) { return schemas::Cell::of(text); });
    selected_.pop_front();
    return schemas::Row(cells_);
  }

  Result<postgres::Snapshot> begin_lookups() override {
    return session_.ask<postgres::Snapshot>([&] {
      seen_ = session_.database.visible()[kAccounts];
      return session_.database.snapshot();
    });
  }

  Result<std::optional<Values>> find_row(const postgres::TableFacts& /*table*/,
                                         const postgres::KeyValues& key) override {
    return session_.ask<std::optional<Values>>([&]() -> std::optional<Values> {
      const auto found = seen_.find(bound(key, -1));
      if (found == seen_.end()) return std::nullopt;
      session_.world.count("old rows from the database");
      return Values(found->second.begin(), found->second.end());
    });
  }

  [[nodiscard]] int backend_pid() const override { return 1; }

 private:
  static int64_t bound(const postgres::KeyValues& key, int64_t if_none) {
    return key.empty() ? if_none : base::parse_number<int64_t>(key.front()).value();
  }

  Result<> select(size_t limit, const std::function<bool(int64_t)>& is_wanted) {
    selected_.clear();
    for (const auto& [key, row] : seen_) {
      if (selected_.size() < limit && is_wanted(key)) selected_.push_back(&row);
    }
    session_.world.count("chunks copied");
    // The stream goes on meanwhile.
    session_.world.sleep(session_.world.between(Micros(0), Micros(150'000)));
    return session_.ask<void>([] {});
  }

  void unlock() {
    if (const std::optional<TableId> table = std::exchange(locked_, std::nullopt)) --session_.database.readers[*table];
  }

  const Session session_;
  std::optional<TableId> locked_;
  std::map<int64_t, ModelRow> seen_;
  std::deque<const ModelRow*> selected_;
  std::array<schemas::Cell, 3> cells_;
};

class ModelSourceDatabase final : public postgres::SourceDatabase {
 public:
  ModelSourceDatabase(const Session& session, const connectors::SourceSpec& spec) : session_(session), spec_(spec) {}

  Result<postgres::CatalogDigest> catalog_digest() override {
    return session_.ask<postgres::CatalogDigest>([this] {
      return postgres::CatalogDigest{"unchanged", session_.database.snapshot(), session_.database.oldest_running()};
    });
  }

  Result<std::string> catalog_activity() override { return "unchanged"; }

  Result<postgres::CatalogScan> scan_catalog(postgres::NameHistory names) override {
    return session_.ask<postgres::CatalogScan>([&] {
      postgres::CatalogScan scan{.tables = {facts_of(kAccounts, spec_), facts_of(kTags, spec_)},
                                 .names = std::move(names),
                                 .digest = "unchanged"};
      postgres::CatalogNames catalog{"shop", session_.database.wal_end()};
      for (const postgres::TableFacts& facts : scan.tables)
        catalog.tables.push_back({facts.relation.oid, facts.relation.name});
      scan.names.observe(catalog, spec_);
      return scan;
    });
  }

  Result<postgres::StorageChange> examine_storage(const postgres::Table& /*table*/, Xid /*xmin_horizon*/) override {
    return postgres::StorageChange();
  }

  Result<bool> is_blank(Oid table) override { return session_.database.visible()[table_of(table)].empty(); }

  Result<std::map<Oid, postgres::TableSize>> read_sizes(const std::vector<Oid>& tables) override {
    std::map<Oid, postgres::TableSize> sizes;
    for (const Oid table : tables) sizes[table].rows = session_.database.visible()[table_of(table)].size();
    return sizes;
  }

  Result<postgres::PublicationState> read_publication() override {
    return session_.ask<postgres::PublicationState>([] { return postgres::PublicationState{.exists = true}; });
  }

  Result<postgres::SlotState> read_slot() override {
    return session_.ask<postgres::SlotState>([this] {
      return postgres::SlotState{.exists = true, .usable_here = true, .confirmed = session_.database.slot_confirmed};
    });
  }

  Result<Lsn> wal_insert_lsn() override {
    return session_.ask<Lsn>([this] { return session_.database.wal_end(); });
  }

  Result<Lsn> write_barrier() override {
    return session_.ask<Lsn>([this] { return session_.database.commit_barrier(); });
  }

  /// The model's transactions have no sessions to name.
  Result<std::vector<postgres::OpenTransaction>> find_open_transactions(
      const std::optional<postgres::TableHolders>& /*holders*/) override {
    return std::vector<postgres::OpenTransaction>();
  }

  Result<std::string> find_writers(Oid table, const std::optional<std::string>& among) override {
    return session_.ask<std::string>([&] {
      std::string writers;
      for (const Xid xid : session_.database.writers_of(table_of(table))) {
        if (const std::string id = fmt::format("<{}>", xid); !among || among->contains(id)) writers += id;
      }
      return writers;
    });
  }

  Result<std::vector<int64_t>> blocking_pids() override { return std::vector<int64_t>(); }

  Result<bool> is_being_altered(Oid table) override {
    return session_.ask<bool>([&] { return session_.database.is_locked(table_of(table)); });
  }

  [[nodiscard]] bool failed_on_lock() const override { return false; }
  Result<> check_not_shutting_down() override { return {}; }

  [[nodiscard]] Result<std::unique_ptr<postgres::TableReader>> open_reader(
      const std::stop_token& /*stop*/) const override {
    WT_TRY(session_.ask<void>([] {}));
    return std::make_unique<ModelTableReader>(session_);
  }

  // The model has no DDL, no partitions, no row that needs the binary form, and no publication of Waltide's own.
  Result<schemas::TableSchema> describe_relation(const postgres::Relation& /*relation*/,
                                                 const schemas::TableSchema* /*known*/) override {
    return unexpected("describe_relation");
  }
  Result<postgres::NewRows> count_new_rows(std::span<const postgres::PartitionFingerprint> /*partitions*/,
                                           Xid /*transaction*/) override {
    return unexpected("count_new_rows");
  }
  Result<bool> is_altered_within_slot(const std::string& /*oid*/) override {
    return unexpected("is_altered_within_slot");
  }
  Result<std::set<int32_t>> columns_unaltered_within_slot(postgres::Oid /*table*/) override {
    return unexpected("columns_unaltered_within_slot");
  }
  Result<postgres::RowSample> sample_rows(const postgres::TableFacts& /*table*/, Xid /*xmin_horizon*/) override {
    return unexpected("sample_rows");
  }
  Result<postgres::ChangeCounts> count_changes(Oid /*table*/) override { return unexpected("count_changes"); }
  Result<bool> sync_publication(std::span<const postgres::TableFacts* const> /*tables*/) override {
    return unexpected("sync_publication");
  }
  Result<> publish_outbox(const postgres::TableFacts& /*table*/) override { return unexpected("publish_outbox"); }
  Result<bool> is_published_by(postgres::Oid /*table*/, postgres::Xid /*transaction*/) override { return false; }
  Result<> record_names(const postgres::PublicationState& /*publication*/, const base::Json& /*names*/) override {
    return unexpected("record_names");
  }
  Result<std::string> print_binary(Oid /*type*/, std::string_view /*bytes*/) override {
    return unexpected("print_binary");
  }

 private:
  [[nodiscard]] base::Failure unexpected(std::string_view call) const {
    session_.world.violate(fmt::format("the source called {} without cause", call));
    return base::fail("the model has no {}", call);
  }

  const Session session_;
  const connectors::SourceSpec& spec_;
};

}  // namespace

postgres::Relation relation_of(TableId table) {
  const bool is_full = table == kTags;
  return {static_cast<Oid>(kFirstOid + table),
          {"public", kTableNames[table]},
          is_full,
          {{"id", kInt4Oid, -1, true}, {"n", kInt4Oid, -1, is_full}, {"body", kTextOid, -1, is_full}}};
}

std::unique_ptr<postgres::SourceDatabase> open_source_database(const Session& session,
                                                               const connectors::SourceSpec& spec) {
  return std::make_unique<ModelSourceDatabase>(session, spec);
}

}  // namespace sim::pipeline
