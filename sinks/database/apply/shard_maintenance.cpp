#include <algorithm>

#include "base/logging/log.h"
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
  if (!owns_partition(topic, 0) || !managed.table || managed.sentinels.rows(*managed.table).empty()) return {};
  WT_TRY(target_.begin_reading());
  const Result<bool> emptied = managed_tables_.is_emptied(managed);
  Result<> ended = target_.rollback();
  if (!emptied) return base::within(emptied.error(), "cannot read table {}", name_text(managed.state.place));
  *emptied ? migration_planner_.suspect_emptied(topic) : managed.sentinels.confirm();
  return ended;
}

Result<> ShardWriter::check_for_new_sentinels(const std::string& topic, ManagedTable& managed,
                                              const std::vector<int64_t>& applied) {
  if (!owns_partition(topic, 0) || !managed.table || !managed.state.settled() || !managed.sentinels.empty()) return {};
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
  WT_ASSIGN(const std::vector<ShardPosition> positions, state_tables_.positions());
  if (std::ssize(positions) <= shard_ || positions[shard_].revision != own().revision) {
    if (is_only_shard()) return position_conflict();
    WT_TRY(load());
  }
  std::vector<std::string> topics;
  for (const auto& [topic, logged] : reader_.tables()) {
    const ManagedTable* managed = managed_tables_.find(topic);
    if (managed == nullptr || logged.dormant) continue;
    topics.push_back(topic);
    const bool awaits = managed->state.requested && !logged.copying && owns_partition(topic, 0);
    awaits ? void(awaited_since_.try_emplace(topic, base::now())) : void(awaited_since_.erase(topic));
  }
  std::ranges::sort(topics, {}, [&](const std::string& topic) { return next_inspections_[topic]; });
  stream::TopicOffsets applied = furthest(positions);
  const base::Instant started = base::now();
  for (const std::string& topic : topics) {
    const base::Instant before = base::now();
    if (before < next_inspections_[topic] || before - started > kInspectionBudget) break;
    ManagedTable& managed = *managed_tables_.find(topic);
    WT_TRY(managed_tables_.inspect(managed));
    WT_TRY(check_sentinels(topic, managed));
    WT_TRY(check_for_new_sentinels(topic, managed, applied[topic]));
    next_inspections_[topic] = before + (base::now() - before) * kInspectionPauseFactor;
  }
  schema_objects_due_ = true;
  return {};
}

Result<> ShardWriter::build_schema_objects() {
  if (shard_ != 0) return {};
  std::vector<const Table*> ready;
  std::vector<schemas::TableName> live;
  std::vector<schemas::TableName> parents;
  for (const auto& [topic, logged] : reader_.tables()) {
    const ManagedTable* managed = managed_tables_.find(topic);
    if (managed == nullptr || logged.dormant) continue;
    live.push_back(managed->state.place);
    if (managed->state.shape.has_children) parents.push_back(managed->state.place);
    if (managed->table && managed->state.settled()) ready.push_back(&*managed->table);
  }
  if (!parents.empty()) WT_TRY(target_.detach_dropped_children(parents, live));
  if (ready.empty()) return {};
  WT_ASSIGN(const bool changed, target_.build_schema_objects(ready, !any_copying()));
  if (changed) WT_TRY(managed_tables_.inspect_all());
  return {};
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
  if (changed && attempts == 0) return {};
  const ManagedTable* managed = failed_table ? managed_tables_.find(failed_table->topic) : nullptr;
  if (managed == nullptr) return base::Failure(std::move(error));
  const schemas::TableSchema& shape = managed->state.shape;
  if (failed_table->fault == Fault::kValue && !shape.types.empty()) {
    WT_ASSIGN(const bool again, recover_types(*managed, type_attempts_[shape.topic]++));
    if (again) return {};
  }
  WT_ASSIGN(const int64_t request, last_request(client_, writer_, shape));
  if (std::exchange(stuck_.try_emplace(shape.topic, request).first->second, request) < request) {
    base::log_warn("sink {}: skipping to the re-copy of table {}", writer_.spec.name, shape.name.text());
    migration_planner_.schedule_recopy(shape.topic, {"it was stuck on a row", true});
    return {};
  }
  return base::Failure(error).fix(
      "{}; or correct the row at the source, and if the sink stays stuck, run `waltide backfill {} --table {}`",
      error.fix.empty() ? "fix that in the target, and the sink goes on by itself" : error.fix, writer_.spec.name,
      shape.name.text());
}

}  // namespace sinks::database
