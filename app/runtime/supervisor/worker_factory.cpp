#include "app/runtime/supervisor/worker_factory.h"

#include "connectors/postgres/postgres_source.h"
#include "connectors/postgres/slot/slot.h"
#include "connectors/postgres/standby/standby.h"
#include "connectors/source_status.h"

namespace app {
namespace {

class SlotGauge : public base::BlockingWorker {
 public:
  explicit SlotGauge(const Source& source)
      : url_(source.url), slot_(source.slot), board_("source " + source.spec.name) {}

  void run(std::stop_token stop) override {
    // Most failures have passed before the first look.
    for (base::Seconds pause{1}; base::sleep_for(stop, pause); pause = kInterval) {
      const std::optional<uint64_t> held = measure(stop).value_or(std::nullopt);
      board_.update_details<connectors::SourceStatus>([&](auto& status) { status.wal_held_bytes = held; });
    }
  }

  [[nodiscard]] base::WorkerStatus status() const override { return board_.snapshot(); }

 private:
  static constexpr base::Seconds kInterval{5};

  [[nodiscard]] base::Result<std::optional<uint64_t>> measure(const std::stop_token& stop) const {
    WT_ASSIGN(auto connection, base::pg::Connection::open(url_, stop));
    connection.set_statement_timeout(kInterval);
    WT_ASSIGN(const auto slot, connectors::postgres::read_slot(connection, slot_));
    return slot.exists ? std::optional<uint64_t>(slot.held_bytes) : std::nullopt;
  }

  const std::string url_;
  const std::string slot_;
  base::StatusBoard board_;
};

class Standby : public base::BlockingWorker {
 public:
  Standby(stream::Client client, Source source) : client_(std::move(client)), source_(std::move(source)) {}

  void run(std::stop_token stop) override {
    connectors::postgres::run_standby(client_, source_, stop, is_current_);
    base::sleep_until_stopped(stop);
  }

  [[nodiscard]] base::WorkerStatus status() const override {
    return {.state = is_current_ ? base::WorkerState::kStreaming : base::WorkerState::kStarting};
  }

 private:
  const stream::Client client_;
  const Source source_;
  std::atomic<bool> is_current_ = false;
};

}  // namespace

std::unique_ptr<base::Worker> make_instance(stream::Client client, const ComponentSpec& spec, int32_t index) {
  if (spec.source) {
    Source source = *spec.source;
    source.take_over |= base::unix_ms() < spec.take_over_until_ms;
    return connectors::postgres::make_source(std::move(client), std::move(source));
  }
  return spec.sink->config->make_worker(client, spec.sink->spec, index);
}

std::unique_ptr<base::Worker> make_standby(stream::Client client, const Source& source) {
  return std::make_unique<Standby>(std::move(client), source);
}

std::unique_ptr<base::Worker> make_slot_gauge(const Source& source) { return std::make_unique<SlotGauge>(source); }

}  // namespace app
