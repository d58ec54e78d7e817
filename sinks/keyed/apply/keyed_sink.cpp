#include "sinks/keyed/apply/keyed_sink.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <thread>

#include "base/logging/log.h"
#include "base/tasks/pacing.h"
#include "sinks/database/apply/filter_check.h"
#include "sinks/keyed/apply/source_writer.h"
#include "stream/group_lease.h"

namespace sinks::keyed {
namespace {

using base::Result;
using base::WorkerState;

constexpr base::Millis kMarkWait{200};
constexpr base::Millis kFirstMarkWait{20};
constexpr base::Millis kMaintenanceInterval{1000};
constexpr base::Millis kListInterval{100};
constexpr base::Seconds kStuckAfter{20};
/// After a step of this many records, more are likely to be waiting.
constexpr int64_t kBusyRecords = 10000;
constexpr base::Instant kIdle = base::Instant::max();

/// Runs one source of a sink: acquires its lease, connects to the target, and applies steps. It retries after errors.
class SourceRunner {
 public:
  SourceRunner(const stream::Client& client, const SinkSpec& spec, std::string source, Options options)
      : client_(client),
        spec_(spec),
        source_(std::move(source)),
        options_(std::move(options)),
        lease_(client, spec.group(), source_),
        board_(fmt::format("sink {}{}", spec.name, spec.sources().size() > 1 ? " from " + source_ : "")) {}

  void run(const std::stop_token& stop) {
    base::supervise(stop, board_, [&] {
      const Result<> outcome = attempt(stop);
      moved_at_ = kIdle;
      return stop.stop_requested() ? Result<>() : outcome;
    });
    lease_.leave();
  }

  [[nodiscard]] base::WorkerStatus status() const {
    base::WorkerStatus status = board_.snapshot();
    if (status.error || moved_at_.load() > base::now() - kStuckAfter) return status;
    status.state = WorkerState::kRetrying;
    status.error =
        base::transient("it has applied nothing for over {} s, and is waiting for its target", kStuckAfter.count())
            .fix("see that the server answers, and how busy it is")
            .error();
    return status;
  }

 private:
  Result<> attempt(const std::stop_token& stop) {
    WT_ASSIGN(const bool elected, lease_.acquire(stop, board_));
    if (!elected) return {};
    database::CommitReader reader(client_, spec_, source_, moved_at_);
    WT_ASSIGN(stream::MarkState newest, reader.newest());
    for (base::Millis wait = kFirstMarkWait; !newest.origin();
         wait = std::min(wait + kFirstMarkWait, kMaintenanceInterval)) {
      if (!base::sleep_for(stop, wait)) return {};
      WT_ASSIGN(newest, reader.newest());
    }
    WT_TRY(database::check_filters_match(client_, {spec_, options_.tables, source_}));
    moved_at_ = base::now();
    WT_ASSIGN(const std::unique_ptr<Target> target, options_.connect(spec_, source_, stop));
    // A claim stops any other worker, so check that the lease has not moved to another member.
    WT_ASSIGN(const bool still, lease_.is_held());
    if (!still) return {};
    OtherSources others(spec_, source_, options_, stop);
    SourceWriter writer(spec_, source_, options_, reader, *target, others);
    WT_TRY(writer.open(newest));
    return follow(reader, writer, stop);
  }

  Result<> follow(database::CommitReader& reader, SourceWriter& writer, const std::stop_token& stop) {
    base::Instant maintained_at = base::now();
    base::Instant listed_at;
    for (bool first = true; !stop.stop_requested(); first = false) {
      WT_ASSIGN(const bool elected, lease_.is_held());
      if (!elected) break;
      const base::Instant now = base::now();
      const base::Instant until = std::clamp(writer.next_due(), now, now + kMarkWait);
      // The first step takes the tables to where an earlier worker had come, and no further.
      const bool stays = first && reader.mark_offset() >= 0;
      WT_ASSIGN(const bool moved, stays ? true : reader.advance(std::chrono::ceil<base::Millis>(until - now)));
      WT_ASSIGN(const int64_t records, moved ? writer.step() : 0);
      board_.add_events(records);
      WT_ASSIGN(const stream::Offsets stored, writer.write_if_due(records >= kBusyRecords));
      lease_.report(stored);
      if (reader.mark_offset() < 0) continue;
      if (base::now() - maintained_at >= kMaintenanceInterval) {
        WT_TRY(writer.maintain(records < kBusyRecords));
        maintained_at = base::now();
      }
      // A sink that fails at each write would otherwise seem to recover in between.
      has_stored_ = (has_stored_ && !first) || !stored.empty() || writer.next_due() == kIdle;
      if (!has_stored_ && board_.snapshot().error) continue;
      if (base::now() - listed_at < base::paced(kListInterval, reader.tables().size())) continue;
      listed_at = base::now();
      report_tables(writer.tables());
    }
    return {};
  }

  void report_tables(std::vector<base::TableStatus> tables) {
    std::set<std::string> errors;
    for (const base::TableStatus& table : tables) {
      if (!table.error) continue;
      if (!logged_errors_.contains(*errors.insert(table.error->message).first))
        base::log_error("{}: {}", board_.label(), table.error->text());
    }
    logged_errors_ = std::move(errors);
    const bool copying = std::ranges::count(tables, WorkerState::kCopying, &base::TableStatus::state) > 0;
    board_.set_tables(std::move(tables));
    board_.set_state(copying ? WorkerState::kCopying : WorkerState::kStreaming);
  }

  const stream::Client client_;
  const SinkSpec spec_;
  const std::string source_;
  const Options options_;
  stream::GroupLease lease_;
  base::StatusBoard board_;
  std::atomic<base::Instant> moved_at_ = kIdle;
  std::set<std::string> logged_errors_;
  bool has_stored_ = false;  ///< In this attempt.
};

class KeyedSink final : public base::BlockingWorker {
 public:
  KeyedSink(const stream::Client& client, const SinkSpec& spec, const Options& options) {
    for (const std::string& source : spec.sources()) runners_.emplace_back(client, spec, source, options);
  }

  void run(std::stop_token stop) override {
    std::vector<std::jthread> threads;
    for (SourceRunner& runner : runners_ | std::views::drop(1)) threads.emplace_back([&] { runner.run(stop); });
    runners_.front().run(stop);
  }

  [[nodiscard]] base::WorkerStatus status() const override {
    base::WorkerStatus total{.state = WorkerState::kStreaming, .standby = true};
    for (const SourceRunner& runner : runners_) {
      base::WorkerStatus own = runner.status();
      total.events += own.events;
      total.recent_errors = base::merge_recent_errors(total.recent_errors, own.recent_errors);
      if (own.standby && !own.error) continue;
      total.standby = false;
      if (own.state > total.state) {
        total.state = own.state;
        total.error = own.error;
      }
      std::ranges::move(own.tables, std::back_inserter(total.tables));
    }
    if (total.standby) total.state = WorkerState::kStarting;
    return total;
  }

 private:
  std::deque<SourceRunner> runners_;
};

}  // namespace

std::unique_ptr<base::Worker> make_sink(const stream::Client& client, const SinkSpec& spec, const Options& options) {
  return std::make_unique<KeyedSink>(client, spec, options);
}

}  // namespace sinks::keyed
