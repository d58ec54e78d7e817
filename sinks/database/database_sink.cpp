#include "sinks/database/database_sink.h"

#include <deque>

#include "schemas/seat.h"
#include "sinks/database/applier.h"

namespace sinks::database {
namespace {

using base::Result;
using base::WorkerState;

constexpr base::Millis kMarkWait{100};
constexpr base::Millis kOriginWait{20};
constexpr base::Millis kPingInterval{1000};

/// The work for one source.
class Lane {
 public:
  Lane(const base::kafka::Cluster& cluster, const SinkSpec& spec, Writer writer, OpenTarget open)
      : seat_(cluster, spec.group(), writer.source),
        cluster_(cluster),
        spec_(spec),
        writer_(std::move(writer)),
        open_(std::move(open)),
        board_("sink " + spec.name + (spec.sources().size() > 1 ? " from " + writer_.source : "")) {}

  void run(const std::stop_token& stop) {
    base::supervise(stop, board_, [&] { return attempt(stop); });
    seat_.leave();
  }

  [[nodiscard]] base::WorkerStatus status() const { return board_.snapshot(); }

 private:
  Result<> attempt(const std::stop_token& stop) {
    WT_ASSIGN(const bool elected, seat_.take(stop, board_));
    if (!elected) return {};
    WT_ASSIGN(const auto reader, CommitReader::open(cluster_, spec_, writer_.source));
    for (base::Millis wait = kOriginWait;; wait = std::min(wait + kOriginWait, kPingInterval)) {
      WT_ASSIGN(const std::optional<schemas::Origin> origin, reader->read_origin());
      if (origin) {
        writer_.origin = *origin;
        break;
      }
      if (!base::sleep_for(stop, wait)) return {};
    }
    WT_ASSIGN(const std::unique_ptr<Target> target, open_(writer_, stop));
    WT_ASSIGN(LogPosition position, target->take_over());
    report_offsets(position);
    WT_TRY(reader->seek(std::move(position)));
    // A row can bring an enum label before its table's schema does.
    for (const schemas::TableSchema* table : reader->schemas().tables()) {
      if (spec_.selects(writer_.source, table->name)) WT_TRY(target->prepare_types(*table));
    }
    return follow(*reader, *target, stop);
  }

  Result<> follow(CommitReader& reader, Target& target, const std::stop_token& stop) {
    Applier applier(reader, target);
    base::Instant pinged_at = base::now();
    while (!stop.stop_requested()) {
      WT_ASSIGN(const bool elected, seat_.is_held());
      if (!elected) break;
      WT_ASSIGN(const bool moved, reader.start_step(kMarkWait));
      if (moved) {
        WT_TRY(applier.apply_step());
        board_.add_events(reader.step_records());
        report_offsets(reader.position());
        report_tables(reader, target);
      }
      if (base::now() - pinged_at >= kPingInterval) {
        pinged_at = base::now();
        WT_TRY(target.ping());
      }
    }
    return {};
  }

  void report_offsets(const LogPosition& position) {
    base::kafka::Offsets changed;
    for (const auto& [topic, offsets] : position.offsets) {
      if (std::exchange(reported_[topic], offsets) == offsets) continue;
      for (int32_t partition = 0; partition < std::ssize(offsets); ++partition)
        changed[{topic, partition}] = offsets[partition];
    }
    seat_.report(changed);
  }

  void report_tables(const CommitReader& reader, const Target& target) {
    std::vector<base::TableStatus> tables;
    bool copying = false;
    for (const auto& [topic, table] : reader.tables()) {
      std::optional<base::Error> damage = target.damage(table.name);
      const WorkerState state = table.copying ? WorkerState::kCopying : WorkerState::kStreaming;
      tables.push_back({table.name.text(), damage ? WorkerState::kFailed : state, std::move(damage)});
      copying = copying || table.copying;
    }
    board_.set_tables(std::move(tables));
    board_.set_state(copying ? WorkerState::kCopying : WorkerState::kStreaming);
  }

  schemas::Seat seat_;
  const base::kafka::Cluster cluster_;
  const SinkSpec spec_;
  Writer writer_;
  const OpenTarget open_;
  base::StatusBoard board_;
  std::map<std::string, std::vector<int64_t>> reported_;
};

class DatabaseSink : public base::Worker {
 public:
  DatabaseSink(const base::kafka::Cluster& cluster, const SinkSpec& spec, Existing existing, const OpenTarget& open) {
    for (const std::string& source : spec.sources()) {
      lanes_.emplace_back(cluster, spec, Writer{.sink = spec.full_name(), .source = source, .existing = existing},
                          open);
    }
  }

  void run(std::stop_token stop) override {
    std::vector<std::jthread> threads;
    threads.reserve(lanes_.size());
    for (Lane& lane : lanes_) threads.emplace_back([&] { lane.run(stop); });
  }

  [[nodiscard]] base::WorkerStatus status() const override {
    base::WorkerStatus total{.state = WorkerState::kStreaming, .standby = true};
    for (const Lane& lane : lanes_) {
      const base::WorkerStatus own = lane.status();
      if (own.state > total.state) {
        total.state = own.state;
        total.error = own.error;
      }
      total.standby = total.standby && own.standby;
      total.events += own.events;
      total.tables.insert(total.tables.end(), own.tables.begin(), own.tables.end());
    }
    return total;
  }

 private:
  std::deque<Lane> lanes_;
};

}  // namespace

std::unique_ptr<base::Worker> make_sink(const base::kafka::Cluster& cluster, const SinkSpec& spec, Existing existing,
                                        const OpenTarget& open) {
  return std::make_unique<DatabaseSink>(cluster, spec, existing, open);
}

}  // namespace sinks::database
