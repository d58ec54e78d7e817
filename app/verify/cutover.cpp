#include "app/verify/cutover.h"

#include <algorithm>

#include "app/verify/schema_report.h"
#include "app/verify/sequences.h"
#include "base/logging/log.h"
#include "base/text/command_text.h"
#include "base/text/text.h"
#include "schemas/sql.h"
#include "sinks/database/dump/schema_restore.h"
#include "sinks/database/dump/unlogged_data.h"

namespace app::verify {
namespace {

using base::Result;
using base::pg::Rows;
using schemas::SchemaObject;
using sinks::database::SchemaComparison;
using sinks::database::Table;
using sinks::database::UnbuiltObject;

constexpr base::Millis kSwitchoverPoll{100};
/// The source takes up to this long to notice a change that sends no rows.
constexpr base::Millis kCatalogScanDelay{1200};
/// How long to wait for an object that the sink has failed to build and will retry.
constexpr base::Seconds kRetryTimeout{10};

/// How long the source must go without a write, to count as not being written.
constexpr base::Seconds kShortestWatch{1};
constexpr int kDumpsOfMovingSchema = 5;

/// Those of an application's session, for the rest of a transaction.
constexpr const char* kQuerySettings =
    "set local search_path to default; set local row_security = on; set local enable_hashjoin = on; set local "
    "enable_mergejoin = on";

// A transaction has an id once it has written, and these locks are what it has written to.
constexpr const char* kOpenWritersQuery = R"(
  select from pg_locks join pg_class c on c.oid = relation
  where database = (select oid from pg_database where datname = current_database()) and mode = 'RowExclusiveLock'
    and c.oid = any($1::oid[]) and virtualtransaction in (select virtualtransaction from pg_locks where locktype = 'transactionid')
  limit 1)";

class CutoverPreparation {
 public:
  explicit CutoverPreparation(DatabaseReplica& replica) : replica_(replica) {}

  Result<Cutover> run() && {
    WT_TRY(await_rows());
    WT_TRY(await_objects());
    if (is_postgres()) {
      WT_ASSIGN(target_, base::pg::Connection::open(replica_.writer().options.url, replica_.stop()));
      WT_TRY(replica_.writer().options.full_schema ? bring_whole_schema() : bring_sequences());
    } else {
      sort_tables();
      WT_TRY(report_lacking_schema(replica_, pairs_, unbuilt_, done_));
    }
    for (const TablePair& pair : ready_) WT_TRY(replica_.target().analyze(table_of(pair)));
    WT_TRY(look_for_writes());
    // The sink's commits do not wait for the disk, and the application is about to rely on them.
    if (is_postgres()) WT_TRY(replica_.target().execute("set synchronous_commit = on"));
    WT_TRY(replica_.state_tables().request_position_write(done_.lsn));
    return std::move(done_);
  }

 private:
  [[nodiscard]] bool is_postgres() const { return replica_.target().dialect().has_source_sql(); }

  const Table& table_of(const TablePair& pair) { return *replica_.managed_tables().find(pair.topic)->table; }

  Result<> await_rows_once() {
    WT_ASSIGN(done_.lsn, replica_.source_lsn());
    WT_ASSIGN(const bool caught_up, replica_.catch_up());
    return caught_up ? Result<>() : replica_.stall();
  }

  /// What a table waits for, or nothing.
  std::string awaited(const TablePair& pair) {
    if (pair.facts.problem || replica_.is_unmade(pair)) return "";
    if (std::string reason = replica_.why_not_ready(pair); !reason.empty()) return reason;
    const bool has_objects = replica_.managed_tables().find(pair.topic)->state.shape.objects == pair.shape.objects;
    return has_objects ? "" : "the sink has yet to learn of its indexes";
  }

  Result<> await_rows() {
    if (!base::sleep_for(replica_.stop(), kCatalogScanDelay)) return base::fail("stopped");
    base::Instant progress_at = base::now();
    std::string last;
    for (int64_t last_applied = 0;; base::sleep_for(replica_.stop(), kSwitchoverPoll)) {
      WT_TRY(await_rows_once());
      WT_ASSIGN(pairs_, replica_.scan_tables());
      for (const TablePair& pair : pairs_) WT_TRY(pair.facts.problem ? Result<>() : replica_.check_masks(pair));
      const auto behind = std::ranges::find_if(pairs_, [&](const TablePair& pair) { return !awaited(pair).empty(); });
      if (behind == pairs_.end()) return start_watching();
      const std::string now = fmt::format("table {}: {}", behind->name(), awaited(*behind));
      WT_ASSIGN(const int64_t applied, replica_.applied(behind->topic));
      if (now != last) base::log_info("waiting for {}", now);
      if (now != last || applied != last_applied) progress_at = base::now();
      last = now;
      last_applied = applied;
      if (base::now() - progress_at > replica_.stall_timeout())
        return base::fail("{}", now).fix("see `{}`", base::waltide_command("status"));
    }
  }

  Result<> await_objects() {
    std::vector<Table> tables;
    for (const TablePair& pair : pairs_) {
      if (!pair.facts.problem && !replica_.is_unmade(pair)) tables.push_back(table_of(pair));
    }
    std::vector<const Table*> pointers(tables.size());
    std::ranges::transform(tables, pointers.begin(), [](const Table& table) { return &table; });
    WT_ASSIGN(std::vector<UnbuiltObject> unbuilt, replica_.target().unbuilt(pointers, true));
    base::Instant progress_at = base::now();
    for (std::string last;;) {
      const auto next =
          std::ranges::find_if(unbuilt, [](const UnbuiltObject& each) { return each.pending && each.reason.empty(); });
      const std::string now = next == unbuilt.end() ? "" : next->what;
      if (std::exchange(last, now) != now) {
        progress_at = base::now();
        if (!now.empty()) base::log_info("waiting for {}", now);
      }
      if (std::ranges::none_of(unbuilt, &UnbuiltObject::pending) ||
          base::now() - progress_at > (now.empty() ? base::Millis(kRetryTimeout) : replica_.stall_timeout())) {
        break;
      }
      if (!base::sleep_for(replica_.stop(), kSwitchoverPoll)) return base::fail("stopped");
      WT_ASSIGN(unbuilt, replica_.target().unbuilt(pointers, false));
    }
    unbuilt_ = std::move(unbuilt);
    return {};
  }

  void sort_tables() {
    for (const TablePair& pair : pairs_) {
      if (pair.facts.problem) {
        done_.obstacles.push_back(
            fmt::format("table {} is not captured: {}", pair.name(), pair.facts.problem->error.text()));
      } else if (const std::string reason = replica_.why_not_ready(pair); !reason.empty()) {
        done_.obstacles.push_back(fmt::format("table {}: {}", pair.name(), reason));
      } else {
        ready_.push_back(pair);
      }
    }
    done_.tables = std::ssize(ready_);
  }

  Result<std::unique_ptr<SchemaComparison>> compare() {
    return SchemaComparison::run(
        replica_.connection(), *target_,
        {.renames = names_in_target(replica_, pairs_), .publication = replica_.source().publication}, replica_.stop());
  }

  Result<> bring_sequences() {
    sort_tables();
    for (const TablePair& pair : ready_) WT_TRY(generate_always(pair));
    WT_TRY(set_sequences(replica_, ready_, done_));
    WT_ASSIGN(const auto comparison, compare());
    report_differences(replica_, pairs_, comparison->diff(), unbuilt_, {}, done_);
    done_.sql = mending_script(*comparison);
    return {};
  }

  /// The sink has made an identity outside the key BY DEFAULT.
  Result<> generate_always(const TablePair& pair) {
    const Table& table = table_of(pair);
    if (!replica_.managed_tables().find(pair.topic)->state.made || !table.objects) return {};
    const std::string name = schemas::quoted_table(table.name);
    for (const SchemaObject& object : *table.objects) {
      if (object.kind != SchemaObject::Kind::kIdentity || !object.definition.ends_with(" always")) continue;
      WT_ASSIGN(
          const Rows due,
          target_->run("select from pg_attribute where (attrelid, attname, attidentity) = ($1::regclass, $2, 'd')",
                       {name, object.name}));
      if (!due.empty())
        WT_TRY(replica_.target().execute(
            fmt::format("alter table {} alter {} set generated always", name, base::pg::quote_name(object.name))));
    }
    return {};
  }

  /// The dump must not be ahead of the tables that the sink has.
  Result<std::unique_ptr<SchemaComparison>> compare_in_step() {
    for (int attempt = 0; attempt < kDumpsOfMovingSchema; ++attempt) {
      WT_ASSIGN(auto comparison, compare());
      WT_ASSIGN(const std::vector<TablePair> now, replica_.scan_tables());
      if (std::ranges::equal(now, pairs_, {}, &TablePair::shape, &TablePair::shape)) return comparison;
      WT_TRY(await_rows());
      WT_TRY(await_objects());
    }
    return base::fail("the source's tables keep changing their definitions")
        .fix("run this again once the migration has ended");
  }

  Result<> bring_whole_schema() {
    WT_ASSIGN(const auto comparison, compare_in_step());
    sort_tables();
    const auto keep_sink_out = [&]() -> Result<> {
      WT_TRY(replica_.state_tables().begin_exclusive());
      return replica_.notify_sink();
    };
    WT_ASSIGN(sinks::database::MendReport report, mend_schema(replica_.target(), *comparison, keep_sink_out));
    WT_TRY(note_failure(copy_extension_rows(comparison->pg_dump(), replica_.connection(), *target_)));
    done_.mended = std::move(report.mended);
    for (const std::string& table : report.recomputed)
      done_.mended.push_back(
          fmt::format("the generated columns of {}: computed anew, so verify the target again", table));
    WT_TRY(set_sequences(replica_, ready_, done_));
    const Result<int64_t> large_objects = copy_large_objects(comparison->pg_dump(), replica_.connection(), *target_);
    done_.large_objects = large_objects.value_or(0);
    WT_TRY(note_failure(large_objects ? Result<>() : base::Failure(large_objects.error())));
    WT_TRY(refresh_views(comparison->diff()));
    report_differences(replica_, pairs_, comparison->diff(), {}, report.errors, done_);
    done_.sql = mending_script(*comparison);
    return {};
  }

  /// A refusal is an obstacle, and the rest goes on.
  Result<> note_failure(const Result<>& outcome) {
    if (outcome || outcome.error().kind == base::ErrorKind::kTransient) return outcome;
    done_.obstacles.push_back(outcome.error().text());
    return {};
  }

  Result<> refresh_views(const sinks::database::SchemaDiff& diff) {
    for (const sinks::database::DumpedObject& view : diff.source().objects) {
      if (view.type != "MATERIALIZED VIEW" || diff.in_target(view) == nullptr) continue;
      const std::string name = schemas::quoted_table(view.name);
      WT_ASSIGN(const Rows filled,
                replica_.connection().run(
                    "select from pg_matviews where (schemaname, matviewname) = ($1, $2) and ispopulated",
                    {view.name.schema, view.name.table}));
      if (filled.empty()) continue;
      // On the sink's kind of connection, no event trigger fires.
      const Result<> done = replica_.target().execute(
          fmt::format("{}; refresh materialized view {}; analyze {}", kQuerySettings, name, name));
      done_.materialized_views += done ? 1 : 0;
      if (!done) WT_TRY(note_failure(base::within(done.error(), "cannot refresh {}", view.label)));
    }
    return {};
  }

  /// Call once no table is being copied, so that all that the sink applies from here on has been written since.
  Result<> start_watching() {
    WT_ASSIGN(applied_before_, replica_.applied_in_all());
    watched_until_ = base::now() + kShortestWatch;
    return {};
  }

  Result<> look_for_writes() {
    base::sleep_for(replica_.stop(), std::chrono::ceil<base::Millis>(watched_until_ - base::now()));
    std::vector<std::string> oids;
    oids.reserve(pairs_.size());
    for (const TablePair& pair : pairs_) oids.push_back(std::to_string(pair.facts.relation.oid));
    WT_ASSIGN(const Rows writers, replica_.connection().run(kOpenWritersQuery, {"{" + base::join(oids, ",") + "}"}));
    WT_TRY(await_rows_once());
    WT_ASSIGN(const int64_t applied, replica_.applied_in_all());
    done_.is_source_written = !writers.empty() || applied != applied_before_;
    return {};
  }

  DatabaseReplica& replica_;
  std::vector<TablePair> pairs_;
  std::vector<TablePair> ready_;
  std::vector<UnbuiltObject> unbuilt_;
  int64_t applied_before_ = 0;
  base::Instant watched_until_;
  std::optional<base::pg::Connection> target_;  ///< Beside the replica's, with none of the sink's settings.
  Cutover done_;
};

}  // namespace

Result<Cutover> prepare_cutover(DatabaseReplica& replica) { return CutoverPreparation(replica).run(); }

}  // namespace app::verify
