#include "sinks/database/apply/database_sink.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <thread>

#include "base/logging/recent_errors.h"
#include "base/tasks/pacing.h"
#include "base/text/duration_text.h"
#include "sinks/database/apply/filter_check.h"
#include "sinks/database/apply/shard_writer.h"
#include "sinks/database/apply/stall_probe.h"
#include "sinks/database/status.h"
#include "sinks/latency_histogram.h"
#include "stream/group_lease.h"

namespace sinks::database {
namespace {

using base::Result;
using base::WorkerState;

constexpr base::Millis kMarkWait{200};
constexpr base::Millis kShortWait{20};
constexpr base::Millis kMaintenanceInterval{1000};
constexpr base::Millis kListInterval{100};
constexpr base::Seconds kStuckAfter{20};
/// The last statements of a copy take time in proportion to the table's size.
constexpr base::Seconds kCopyStuckAfter{900};
constexpr base::Millis kSlowStep{500};
constexpr base::Instant kIdle = base::Instant::max();

/// Runs one shard of one source: acquires its lease, connects to the target, and applies steps. It retries after
/// errors.
class ShardRunner {
 public:
  /// `lease` must outlive it.
  ShardRunner(stream::Client client, Writer writer, int32_t shard, stream::GroupLease& lease, OpenTarget open)
      : client_(std::move(client)),
        writer_(std::move(writer)),
        shard_(shard),
        lease_(lease),
        open_(std::move(open)),
        board_(fmt::format("sink {}{}{}", writer_.spec.name,
                           writer_.spec.sources().size() > 1 ? " from " + writer_.source : "",
                           writer_.options.shards > 1 ? fmt::format(" (shard {})", shard) : "")) {}

  void run(const std::stop_token& stop) {
    base::supervise(stop, board_, [&] {
      Result<> outcome = attempt(stop);
      moved_at_ = kIdle;
      stall_probe_.watch(nullptr);
      board_.set_delays({});
      return outcome;
    });
  }

  [[nodiscard]] const std::string& source() const { return writer_.source; }
  [[nodiscard]] base::WorkerStatus status() const {
    base::WorkerStatus status = board_.snapshot();
    const std::optional<SessionWait> wait = stall_probe_.finding();
    if (wait) status.delays = {wait->reason};
    const bool may_take_long = status.state == WorkerState::kCopying && !(wait && wait->is_lock);
    const base::Seconds stall_timeout = may_take_long ? kCopyStuckAfter : kStuckAfter;
    if (status.error || moved_at_.load() > base::now() - stall_timeout) return status;
    status.state = WorkerState::kRetrying;
    status.error = base::transient("it has applied nothing for over {} s, and is waiting for its target{}",
                                   stall_timeout.count(), wait ? ": " + wait->reason.message : "")
                       .fix("{}", wait ? wait->reason.fix
                                       : "look for a session there that holds a lock, and see that the server answers")
                       .error();
    return status;
  }

 private:
  Result<> attempt(const std::stop_token& stop) {
    WT_ASSIGN(const bool elected, lease_.acquire(stop, board_, shard_));
    if (!elected) return {};
    CommitReader reader(client_, writer_.spec, writer_.source, moved_at_);
    for (base::Millis wait = kShortWait;; wait = std::min(wait + kShortWait, kMaintenanceInterval)) {
      WT_ASSIGN(const stream::MarkState marks, reader.newest());
      if (marks.origin()) {
        writer_.origin = *marks.origin();
        break;
      }
      if (!base::sleep_for(stop, wait)) return {};
    }
    WT_TRY(check_filters_match(client_, writer_));
    moved_at_ = base::now();
    WT_ASSIGN(const std::unique_ptr<Target> target, open_(stop));
    stall_probe_.watch(target->inspector());
    if (target->dialect().has_source_sql()) reader.leave_out_computed_columns();
    // Opening the shard terminates any other session for it, so check that the lease has not moved to another member.
    WT_ASSIGN(const bool still, lease_.is_held(shard_));
    if (!still) return {};
    ShardWriter shard_writer(client_, writer_, shard_, reader, *target, stuck_, stop);
    Result<> outcome = follow(reader, shard_writer, stop);
    if (!outcome) shard_writer.record_failure(outcome.error());
    return outcome;
  }

  Result<> follow(CommitReader& reader, ShardWriter& shard_writer, const std::stop_token& stop) {
    WT_TRY(shard_writer.open());
    reported_.clear();
    listed_revision_.reset();
    report_offsets(shard_writer);
    const std::string sink = writer_.sink();
    base::Instant maintained_at = base::now();
    for (bool first = true; !stop.stop_requested(); first = false) {
      WT_ASSIGN(const bool elected, lease_.is_held(shard_));
      if (!elected) break;
      WT_ASSIGN(const bool moved, reader.advance(shard_writer.awaits_a_key() ? kShortWait : kMarkWait));
      const bool maintenance_due = base::now() - maintained_at >= kMaintenanceInterval;
      if (maintenance_due) {
        WT_TRY(shard_writer.run_maintenance());
        maintained_at = base::now();
      }
      if (!moved && !maintenance_due && !first && !shard_writer.has_work()) continue;
      const base::Instant began = base::now();
      WT_ASSIGN(const int64_t records, shard_writer.step());
      report_pace(records, base::now() - began);
      board_.add_events(records);
      for (const auto& [commit_ms, count] : reader.take_commit_times()) {
        if (records > 0) record_delivery_latency(sink, commit_ms, count);
      }
      report_offsets(shard_writer);
      if (reader.mark_offset() >= 0 && !stop.stop_requested()) report_tables(shard_writer, reader.tables().size());
    }
    return {};
  }

  void report_pace(int64_t records, base::Instant::duration took) {
    if (records == 0 || took < kSlowStep) return board_.set_delays({});
    const double seconds = std::chrono::duration<double>(took).count();
    board_.set_delays(
        {base::transient("it is busy applying changes: its last transaction in the target took {} for {} events",
                         base::duration_text(seconds), records)
             .fix("if that is slow for the target, look at its load, triggers and indexes")
             .error()});
  }

  void report_offsets(ShardWriter& shard_writer) {
    stream::Offsets changed = shard_writer.take_offsets();
    std::erase_if(changed, [&](const auto& entry) {
      const auto [known, is_new] = reported_.insert(entry);
      return !is_new && std::exchange(known->second, entry.second) == entry.second;
    });
    lease_.report(changed);
  }

  void report_tables(const ShardWriter& shard_writer, size_t count) {
    const bool copying = shard_writer.any_copying();
    const bool may_wait = copying && base::now() - listed_at_ < base::paced(kListInterval, count) - kListInterval;
    if (listed_revision_ != shard_writer.tables_revision() && !may_wait) {
      listed_revision_ = shard_writer.tables_revision();
      listed_at_ = base::now();
      board_.set_tables(shard_writer.tables());
    }
    board_.set_state(copying ? WorkerState::kCopying : WorkerState::kStreaming);
  }

  const stream::Client client_;
  Writer writer_;
  const int32_t shard_;
  stream::GroupLease& lease_;
  const OpenTarget open_;
  base::StatusBoard board_;
  std::atomic<base::Instant> moved_at_ = kIdle;
  mutable StallProbe stall_probe_{moved_at_};
  ShardWriter::StuckTables stuck_;
  stream::Offsets reported_;
  std::optional<int64_t> listed_revision_;  ///< Of the tables in the status.
  base::Instant listed_at_;
};

class DatabaseSink : public base::BlockingWorker {
 public:
  DatabaseSink(const stream::Client& client, const SinkSpec& spec, const Options& options, const OpenTarget& open) {
    for (const std::string& source : spec.sources()) {
      const Writer writer{spec, options, source};
      stream::GroupLease& lease = leases_.emplace_back(client, spec.group(), source, options.shards);
      for (int32_t shard = 0; shard < options.shards; ++shard)
        runners_.emplace_back(client, writer, shard, lease, open);
    }
  }

  void run(std::stop_token stop) override {
    {
      std::vector<std::jthread> threads;
      for (ShardRunner& runner : runners_ | std::views::drop(1)) threads.emplace_back([&] { runner.run(stop); });
      runners_.front().run(stop);
    }
    // Leave the group only after the runners have stopped, or the next owner would terminate their connections.
    for (stream::GroupLease& lease : leases_) lease.leave();
  }

  [[nodiscard]] base::WorkerStatus status() const override {
    base::WorkerStatus total{.state = WorkerState::kStreaming, .standby = true};
    std::map<std::pair<std::string, std::string>, base::TableStatus> tables;
    int64_t working = 0;
    for (const ShardRunner& runner : runners_) {
      base::WorkerStatus own = runner.status();
      total.events += own.events;
      total.recent_errors = base::merge_recent_errors(total.recent_errors, own.recent_errors);
      if (own.standby && !own.error) continue;
      ++working;
      if (total.delays.empty() || own.error) total.delays = own.delays;
      if (own.state > total.state) {
        total.state = own.state;
        total.error = own.error;
      }
      if (runners_.size() == 1) total.tables = std::exchange(own.tables, {});
      for (const base::TableStatus& table : own.tables) {
        base::TableStatus& worst = tables.try_emplace({runner.source(), table.name}, table).first->second;
        if (table.state > worst.state) worst = table;
      }
    }
    total.standby = working == 0;
    if (total.standby) total.state = WorkerState::kStarting;
    for (auto& [name, table] : tables) total.tables.push_back(std::move(table));
    total.details = std::make_shared<DatabaseStatus>(working);
    return total;
  }

 private:
  std::deque<stream::GroupLease> leases_;
  std::deque<ShardRunner> runners_;
};

}  // namespace

std::unique_ptr<base::Worker> make_sink(const stream::Client& client, const SinkSpec& spec, const Options& options,
                                        const OpenTarget& open) {
  return std::make_unique<DatabaseSink>(client, spec, options, open);
}

}  // namespace sinks::database
