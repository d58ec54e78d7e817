#include "connectors/postgres/status_reporter.h"

#include <algorithm>
#include <cmath>

#include "base/tasks/pacing.h"
#include "connectors/postgres/slot/slot.h"
#include "connectors/source_status.h"

namespace connectors::postgres {

namespace {

using base::WorkerState;
using Activity = CopyGroup::Activity;

constexpr base::Seconds kRateInterval{2};
constexpr base::Millis kListInterval{100};
constexpr size_t kNamedTables = 5;
constexpr size_t kMostCopyGroups = 20;

/// A change of shape reads no rows, and a backfill is shown apart, since it concerns only one sink.
bool has_rows_to_read(const Table& table) {
  const TableProgress& progress = table.progress;
  return progress.copies_into_log() || progress.is_filling() || (progress.copy && table.schema() == nullptr);
}

}  // namespace

base::Result<> StatusReporter::measure(SourceDatabase& database) {
  WT_ASSIGN(const SlotState slot, database.read_slot());
  if (slot.clock_ms) lag_.sample(slot.wal_end, *slot.clock_ms, base::now());
  delays_.look(database, slot, base::now());
  const std::optional<uint64_t> store_bytes = store_ == nullptr ? std::nullopt : std::optional(store_->bytes());
  board_.update_details<SourceStatus>([&](SourceStatus& status) {
    status.has_captured = true;
    status.wal_held_bytes = slot.held_bytes;
    status.row_store_bytes = store_bytes;
  });
  std::vector<Oid> unmeasured;
  std::erase_if(sizes_, [&](const auto& size) {
    const Table* table = tables_.capturable_as(size.first);
    return table == nullptr || !table->needs_copy();
  });
  for (const auto& [name, table] : tables_.to_copy()) {
    if (table->needs_copy() && !table->progress.copy->ranges.empty() && !sizes_.contains(table->facts->relation.oid))
      unmeasured.push_back(table->facts->relation.oid);
  }
  if (unmeasured.empty()) return {};
  WT_ASSIGN(auto measured, database.read_sizes(unmeasured));
  sizes_.merge(measured);
  return {};
}

std::vector<base::TableStatus> StatusReporter::table_states() const {
  std::vector<base::TableStatus> all;
  for (const auto& [name, table] : tables_.all()) {
    const auto topic = table.catalog_schema == nullptr ? std::nullopt : std::optional(table.catalog_schema->topic);
    if (table.withheld) all.emplace_back(name.text(), WorkerState::kFailed, table.withheld).topic = topic;
    if (!table.facts) continue;
    base::TableStatus& status = all.emplace_back(table.facts->schema.name.text(), WorkerState::kStreaming);
    status.topic = topic;
    const bool is_hindered = table.later_problem && (table.needs_copy() != table.can_copy() ||
                                                     table.later_problem->kind == TableProblem::Kind::kPartsUnlogged);
    if (table.facts->problem || is_hindered) {
      status.state = WorkerState::kFailed;
      status.error = (is_hindered ? table.later_problem : table.facts->problem)->error;
    } else if (!table.capturable() || has_rows_to_read(table)) {
      status.state = activity_of(table) == Activity::kCopying ? WorkerState::kCopying : WorkerState::kPreparing;
      status.rows_copied = table.progress.copy ? table.progress.copy->rows : 0;
      status.rows_expected = rows_expected(table);
      if (const auto wait = copier_.wait_of(table); wait && base::now() - wait->since > kStallTimeout) {
        status.error =
            base::transient("the copy of table {} has waited over {} s for {}", status.name, kStallTimeout.count(),
                            wait->writers.empty() ? "a lock" : "open transactions that wrote to it")
                .fix("{}", delays_.fix_for(table))
                .error();
      }
    }
  }
  return all;
}

std::optional<Activity> StatusReporter::activity_of(const Table& table) const {
  if (!table.can_copy() || !has_rows_to_read(table)) return std::nullopt;
  if (copier_.wait_of(table)) return Activity::kWaiting;
  if (table.progress.is_running(CopyProgress::Kind::kCompare)) return Activity::kComparing;
  if (table.progress.copies_into_log()) return Activity::kCopying;
  return table.progress.is_filling() ? std::optional(Activity::kFilling) : std::nullopt;
}

std::vector<CopyGroup> StatusReporter::copy_groups() const {
  std::map<std::pair<Activity, std::string>, CopyGroup, std::greater<>> groups;
  for (const auto& [name, table] : tables_.to_copy()) {
    const std::optional<Activity> activity = activity_of(*table);
    if (!activity) continue;
    const std::string reason = table->progress.copy_reason();
    CopyGroup& group = groups.try_emplace({*activity, reason}, CopyGroup{*activity, reason}).first->second;
    if (group.table_count++ < kNamedTables) group.tables.push_back(table->facts->schema.name.text());
  }
  std::vector<CopyGroup> all;
  all.reserve(std::min(groups.size(), kMostCopyGroups));
  for (auto& [key, group] : groups) {
    if (all.size() < kMostCopyGroups) all.push_back(std::move(group));
  }
  return all;
}

std::optional<uint64_t> StatusReporter::rows_expected(const Table& table) const {
  const std::optional<uint64_t> sampled = copier_.rows_expected(table);
  const auto size = sizes_.find(table.facts->relation.oid);
  return sampled || size == sizes_.end() ? sampled : size->second.rows;
}

std::vector<BackfillStatus> StatusReporter::backfills() const {
  std::vector<BackfillStatus> all;
  for (const auto& [name, table] : tables_.all()) {
    const TableProgress& progress = table.progress;
    const std::string text = (table.facts ? table.facts->schema.name : name).text();
    for (const stream::BackfillRequest& request : progress.backfills) {
      BackfillStatus& status = all.emplace_back(request.audience, text, request.offset);
      if (&request == table.backfill()) status.rows = progress.copy->rows;
      if (rows_expected(table) > status.rows) status.rows_expected = rows_expected(table);
      if (!table.facts) status.error = "the table was dropped, or is no longer selected";
    }
    for (const auto& [audience, outcome] : progress.backfilled) {
      if (table.facts) all.emplace_back(audience, text, outcome.request, true, outcome.rows).error = outcome.error;
    }
  }
  std::erase_if(all, [](const BackfillStatus& each) { return each.sink == stream::kStandbyAudience; });
  return all;
}

void StatusReporter::report_lag(const StreamPosition& stream_position) {
  const base::Instant now = base::now();
  lag_.advance(stream_position.reached(), writer_.durable_spans());
  board_.update_details<SourceStatus>([&](SourceStatus& status) {
    status.lag_seconds = lag_.seconds(now);
    status.lag_measured_at = now;
  });
  board_.set_delays(delays_.delays(stream_position, now));
}

void StatusReporter::report_rates() {
  const std::chrono::duration<double> elapsed = base::now() - counted_at_;
  if (elapsed < std::max<base::Millis>(kRateInterval, base::paced(kListInterval, tables_.all().size()))) return;
  counted_at_ = base::now();
  std::map<std::string, double> rates;
  for (const auto& [topic, log] : writer_.tables()) {
    if (log.events == 0) continue;
    const uint64_t written = log.events - std::exchange(counted_[topic], log.events);
    if (written == 0) continue;
    rates[topic] = std::round(static_cast<double>(written) / elapsed.count() * 10) / 10;
  }
  board_.update_details<SourceStatus>([&](SourceStatus& status) { status.topic_rates = std::move(rates); });
}

void StatusReporter::report_tables() {
  const std::pair situation(copier_.is_idle(), tables_.revision());
  const bool is_due = base::now() - listed_at_ >= base::paced(kListInterval, tables_.all().size()) - kListInterval;
  if (std::exchange(listed_for_, situation) == situation && !is_due) return;
  listed_at_ = base::now();
  std::vector<base::TableStatus> tables = table_states();
  const auto has = [&](WorkerState state) { return std::ranges::count(tables, state, &base::TableStatus::state) > 0; };
  if (has(WorkerState::kCopying) || has(WorkerState::kPreparing)) {
    streaming_at_span_.reset();
    unready_state_ = has(WorkerState::kCopying) ? WorkerState::kCopying : WorkerState::kPreparing;
  } else if (!streaming_at_span_) {
    const bool needs_a_mark = tables_.any_changed() || (writer_.sealed_spans() == 0 && !writer_.recovered().origin());
    streaming_at_span_ = writer_.sealed_spans() + (needs_a_mark ? 1 : 0);
  }
  const std::optional<CopyTotals> copy = meter_.read(tables, copier_.rows_written(), base::now());
  board_.update_details<SourceStatus>([&](SourceStatus& status) {
    status.has_captured = true;
    status.copy = copy;
    status.copies = copy_groups();
    status.backfills = backfills();
  });
  board_.set_tables(std::move(tables));
}

void StatusReporter::report_routing(const RoutedWriter::Trouble& trouble) {
  const bool has_new_catalog = std::exchange(routing_checked_at_, tables_.revision()) != tables_.revision();
  if (!has_new_catalog && trouble.unrouted_events == 0 && trouble.warnings.empty()) return;
  board_.update_details<SourceStatus>([&](SourceStatus& status) {
    status.unrouted_events += trouble.unrouted_events;
    status.routing_warnings.insert(trouble.warnings.begin(), trouble.warnings.end());
    if (!has_new_catalog) return;
    status.unfit_tables.clear();
    for (const auto& [name, table] : tables_.all()) {
      const base::Result<> fits = table.facts ? options_.spec.check_routing(table.facts->logged) : base::Result<>();
      if (!fits) status.unfit_tables.push_back(fits.error().text());
      if (!table.facts || !table.facts->logged.is_outbox || table.facts->published || table.facts->problem) continue;
      status.unfit_tables.push_back(
          base::fail("outbox {} is not published yet, since its writers have not paused", name.text())
              .fix("end the transactions that are open on it, and delete none of its rows until then")
              .error()
              .text());
    }
  });
}

void StatusReporter::report(base::Millis silence, const StreamPosition& stream_position) {
  board_.add_events(writer_.take_event_count());
  report_lag(stream_position);
  report_rates();
  report_tables();
  const bool streaming = streaming_at_span_ && writer_.durable_spans() >= *streaming_at_span_;
  if (silence > kStallTimeout) {
    return board_.set_error(base::transient("PostgreSQL has sent nothing on slot {} for over {} s, not even an answer",
                                            options_.slot, kStallTimeout.count())
                                .fix("unless it is decoding a very large transaction, run at the source: SELECT "
                                     "pg_terminate_backend(active_pid) "
                                     "FROM pg_replication_slots WHERE slot_name = {};",
                                     base::pg::quote_text(options_.slot))
                                .error());
  }
  // Keep showing the error that ended the last attempt, such as a full disk, until a mark has been written.
  if (writer_.durable_spans() == 0 && board_.snapshot().error) return;
  board_.set_state(streaming ? WorkerState::kStreaming : unready_state_);
}

}  // namespace connectors::postgres
