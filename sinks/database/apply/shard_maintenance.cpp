#include <algorithm>

#include "base/logging/log.h"
#include "base/tasks/pacing.h"
#include "base/text/command_text.h"
#include "sinks/database/apply/shard_writer.h"
#include "stream/backfills.h"
#include "stream/control_records.h"

/// ShardWriter's periodic checks and error recovery.
namespace sinks::database {
namespace {

using base::Result;

/// After inspecting a table, wait this many times as long as that took. One round of inspections stops at the budget.
constexpr int kInspectionPauseFactor = 50;
constexpr base::Millis kInspectionBudget{20};
/// How often to look for schema objects that someone else has made pending, as a cutover does.
constexpr base::Millis kBuildInterval{900};
/// The source logs a changed type within this time.
constexpr base::Millis kSchemaWaitTimeout{2500};
constexpr base::Millis kSchemaPollInterval{50};

/// The offset of the newest request to copy the table again, for all readers or for this sink. -1 if there is none.
Result<int64_t> last_request(const stream::Client& client, const Writer& writer, const schemas::TableSchema& table) {
  WT_ASSIGN(const auto control, stream::ControlLog::open(client));
  const stream::ControlRecord* resync = stream::find_resync(control, writer.source, table.name);
  return std::max(resync == nullptr ? -1 : resync->offset,
                  stream::last_backfill(control, writer.source, writer.sink(), table.topic));
}

}  // namespace

Result<> ShardWriter::check_sentinels(const std::string& topic, ManagedTable& managed) {
  if (!owns_partition(topic, 0) || !managed.table || managed.table->has_deferred_key ||
      managed.sentinels.rows(*managed.table).empty())
    return {};
  WT_TRY(target_.begin_reading());
  const Result<bool> emptied = managed_tables_.is_emptied(managed);
  Result<> ended = target_.rollback();
  if (!emptied) return base::within(emptied.error(), "cannot read table {}", name_text(managed.state.place));
  *emptied ? migration_planner_.suspect_emptied(topic) : managed.sentinels.confirm();
  return ended;
}

Result<> ShardWriter::check_for_new_sentinels(const std::string& topic, ManagedTable& managed) {
  if (!owns_partition(topic, 0) || !managed.table || !managed.state.settled() || !managed.sentinels.empty()) return {};
  std::vector<ShardPosition> stored;
  if (!is_only_shard()) {
    WT_ASSIGN(stored, state_tables_.positions());
  }
  std::vector<int64_t> applied;
  for (const ShardPosition& position : is_only_shard() ? positions_ : stored) {
    if (const auto ends = position.offsets.all().find(topic); ends != position.offsets.all().end())
      applied.insert(applied.end(), ends->second.begin(), ends->second.end());
  }
  if (std::ranges::count(applied, 0) == std::ssize(applied)) return {};
  // Rows that appear while the sink has applied nothing were written by someone else, and must not become sentinels.
  if (std::exchange(sampled_offsets_[topic], applied) == applied) return {};
  WT_TRY(target_.begin_reading());
  const Result<SentinelRows> found = managed_tables_.sample_sentinels(managed);
  Result<> ended = target_.rollback();
  if (!found) return base::within(found.error(), "cannot read table {}", name_text(managed.state.place));
  managed.needs_sentinels = !found->empty();
  return ended;
}

Result<> ShardWriter::run_maintenance() {
  WT_ASSIGN(const std::optional<int64_t> revision, state_tables_.revision(shard_));
  if (revision != own().revision) {
    if (is_only_shard()) return position_conflict();
    WT_TRY(load());
  }
  std::erase_if(awaited_since_, [&](const auto& awaited) { return !unsettled_.contains(awaited.first); });
  for (const std::string& topic : unsettled_) {
    const ManagedTable* managed = managed_tables_.find(topic);
    if (managed == nullptr || !managed->state.requested || reader_.tables().at(topic).copying ||
        !owns_partition(topic, 0)) {
      awaited_since_.erase(topic);
      continue;
    }
    awaited_since_.try_emplace(topic, base::now());
    active_.insert(topic);
  }
  for (std::string& topic : migration_planner_.unmade_topics()) active_.insert(std::move(topic));
  schema_objects_due_ = schema_objects_due_ || has_unbuilt_objects_ ||
                        base::now() - built_at_ >= base::paced(kBuildInterval, reader_.tables().size());
  return inspect_next_tables();
}

Result<> ShardWriter::inspect_next_tables() {
  const auto& tables = reader_.tables();
  const base::Instant started = base::now();
  auto next = tables.upper_bound(last_inspected_);
  for (size_t count = 0; count < tables.size() && base::now() - started <= kInspectionBudget; ++count, ++next) {
    if (next == tables.end()) next = tables.begin();
    const auto& [topic, logged] = *next;
    ManagedTable* managed = managed_tables_.find(topic);
    const base::Instant before = base::now();
    if (managed == nullptr || logged.dormant || before < next_inspections_[topic]) continue;
    last_inspected_ = topic;
    WT_TRY(managed_tables_.inspect(*managed));
    WT_TRY(check_sentinels(topic, *managed));
    WT_TRY(check_for_new_sentinels(topic, *managed));
    next_inspections_[topic] = before + (base::now() - before) * kInspectionPauseFactor;
  }
  return {};
}

Result<bool> ShardWriter::build_schema_objects() {
  // While many tables are copied, each step settles some. A held one must not wait.
  const bool may_wait = held_.empty() && any_copying() &&
                        base::now() - built_at_ < base::paced(kBuildInterval, reader_.tables().size()) - kBuildInterval;
  if (shard_ != 0 || (!has_work() && (!schema_objects_due_ || may_wait))) return false;
  schema_objects_due_ = false;
  built_at_ = base::now();
  BuildScope scope{.is_whole = !any_copying()};
  std::vector<schemas::TableName> live;
  std::vector<schemas::TableName> parents;
  for (const auto& [topic, logged] : reader_.tables()) {
    const ManagedTable* managed = managed_tables_.find(topic);
    if (managed == nullptr || (logged.dormant && !held_.contains(topic))) continue;
    if (!logged.dormant) live.push_back(managed->state.place);
    if (managed->state.shape.has_children) parents.push_back(managed->state.place);
    if (!managed->table || (!managed->state.settled() && !held_.contains(topic))) continue;
    scope.tables.push_back(&*managed->table);
    if (held_.contains(topic) && logged.copying) scope.loading.insert(scope.tables.back());
  }
  if (!parents.empty()) WT_TRY(target_.detach_dropped_children(parents, live));
  if (scope.tables.empty() && !has_work()) return false;
  WT_ASSIGN(BuildProgress progress, target_.build_schema_objects(scope));
  if (!key_errors_.empty() || !progress.key_errors.empty()) ++tables_revision_;
  key_errors_ = std::move(progress.key_errors);
  has_unbuilt_objects_ = progress.is_unfinished;
  std::vector<ManagedTable*> changed;
  for (auto& [topic, managed] : managed_tables_.all()) {
    if (progress.changed.contains(managed.state.place)) changed.push_back(&managed);
  }
  WT_TRY(managed_tables_.inspect(changed));
  return !changed.empty();
}

Result<bool> ShardWriter::recover_partitions(const ManagedTable& managed) {
  // The source may have dropped the row's partition since.
  WT_ASSIGN(const bool may_fit, std::exchange(has_sought_partitions_, true)
                                    ? target_.add_default_partitions(*managed.table)
                                    : target_.restore_schema({}, true));
  if (may_fit) WT_TRY(managed_tables_.inspect_all());
  return may_fit;
}

Result<bool> ShardWriter::recover_types(const ManagedTable& managed, int attempts) {
  const schemas::TableSchema& shape = managed.state.shape;
  stream::SchemaStore& store = reader_.schemas();
  // A row can contain a new enum label or composite field before the new schema is in the log.
  for (const base::Instant deadline = base::now() + kSchemaWaitTimeout; attempts == 0;) {
    WT_TRY(store.refresh());
    if (store.latest(shape.topic)->types != shape.types || base::now() > deadline ||
        !base::sleep_for(stop_, kSchemaPollInterval))
      break;
  }
  WT_TRY(store.catch_up());
  const schemas::TableSchema& latest = *store.latest(shape.topic);
  if (attempts == 0) {
    WT_TRY(target_.begin());
    WT_TRY(target_.lock_exclusive(kStateTablesLock));
    // An error here is ignored, because it would hide the original one.
    const bool prepared = target_.prepare_types(latest, managed_tables_.known_types(nullptr)).has_value();
    WT_TRY(prepared ? target_.commit() : target_.rollback());
    return true;
  }
  // Otherwise the value may predate a change of its type, which a re-copy fixes. Try that once for each schema version,
  // so that a value which really is invalid stops the sink.
  if (managed.state.recopied_for_version >= latest.version) return false;
  migration_planner_.schedule_recopy(shape.topic,
                                     {"the log has values of a type that has changed since", false, latest.version});
  return true;
}

Result<> ShardWriter::recover(base::Error error, int attempts) {
  const std::optional<Applier::FailedTable> failed_table = applier_.take_failed_table();
  WT_ASSIGN(const bool changed, managed_tables_.inspect_all());
  if ((changed || (failed_table && failed_table->fault == Fault::kIdentity)) && attempts == 0) return {};
  const ManagedTable* managed = failed_table ? managed_tables_.find(failed_table->topic) : nullptr;
  if (managed == nullptr) return base::Failure(std::move(error));
  const schemas::TableSchema& shape = managed->state.shape;
  if (failed_table->fault == Fault::kValue && !shape.types.empty()) {
    WT_ASSIGN(const bool again, recover_types(*managed, type_attempts_[shape.topic]++));
    if (again) return {};
  }
  if (failed_table->fault == Fault::kConstraint && managed->table && managed->table->partitioned) {
    WT_ASSIGN(const bool again, recover_partitions(*managed));
    if (again) return {};
  }
  WT_ASSIGN(const int64_t request, last_request(client_, writer_, shape));
  if (std::exchange(stuck_.try_emplace(shape.topic, request).first->second, request) < request) {
    base::log_warn("sink {}: skipping to the re-copy of table {}", writer_.spec.name, shape.name.text());
    migration_planner_.schedule_recopy(shape.topic, {"it was stuck on a row", true});
    return {};
  }
  return base::Failure(error).fix(
      "{}; or correct the row at the source, and if the sink stays stuck, run `{}`",
      error.fix.empty() ? "fix that in the target, and the sink goes on by itself" : error.fix,
      base::waltide_command("backfill {}.{} --table {}", writer_.spec.pipeline, writer_.spec.name, shape.name.text()));
}

}  // namespace sinks::database
