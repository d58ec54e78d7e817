#include "app/runtime/supervisor/worker_factory.h"

#include "connectors/postgres/postgres_source.h"
#include "connectors/postgres/slot/slot.h"
#include "connectors/postgres/standby/standby.h"
#include "connectors/source_status.h"
#include "stream/control_records.h"
#include "stream/schema_store.h"

namespace app {
namespace {

class SlotGauge : public base::BlockingWorker {
 public:
  SlotGauge(const stream::Client& client, const Source& source, bool is_paused)
      : client_(client.with_timeout(kLogTimeout)),
        name_(source.spec.name),
        url_(source.url),
        slot_(source.slot),
        is_paused_(is_paused),
        board_("source " + name_) {}

  void run(std::stop_token stop) override {
    // Most failures have passed before the first look.
    for (base::Seconds pause{1}; base::sleep_for(stop, pause); pause = kInterval) {
      // It is tried again at the next look.
      if (is_paused_ && !has_run_) std::ignore = list_logged_tables();
      const base::Result<connectors::postgres::SlotState> slot = read_slot(stop);
      board_.update_details<connectors::SourceStatus>([&](auto& status) {
        status.wal_held_bytes = slot && slot->exists ? std::optional(slot->held_bytes) : std::nullopt;
        if (slot) status.is_slot_lost = has_run_.value_or(false) && (!slot->exists || slot->invalidated);
      });
    }
  }

  [[nodiscard]] base::WorkerStatus status() const override { return board_.snapshot(); }

 private:
  static constexpr base::Seconds kInterval{5};
  static constexpr base::Seconds kLogTimeout{2};

  [[nodiscard]] base::Result<connectors::postgres::SlotState> read_slot(const std::stop_token& stop) const {
    WT_ASSIGN(auto connection, base::pg::Connection::open(url_, stop));
    connection.set_statement_timeout(kInterval);
    return connectors::postgres::read_slot(connection, slot_);
  }

  base::Result<> list_logged_tables() {
    WT_ASSIGN(const auto control, stream::ControlLog::open(client_));
    const std::optional<stream::TableInventory> inventory = stream::find_inventory(control, name_);
    if (inventory) {
      WT_ASSIGN(const auto store, stream::SchemaStore::open(client_, name_));
      std::map<std::string, std::string> topics;
      for (const schemas::TableSchema* table : store.tables()) topics[table->name.text()] = table->topic;
      std::vector<base::TableStatus> tables;
      for (const std::string& table : inventory->tables) {
        if (topics.contains(table)) tables.push_back({.name = table, .topic = topics.at(table)});
      }
      board_.set_tables(std::move(tables));
    }
    has_run_ = inventory.has_value();
    return {};
  }

  const stream::Client client_;
  const std::string name_;
  const std::string url_;
  const std::string slot_;
  const bool is_paused_;
  std::optional<bool> has_run_;  ///< Whether the source ever has. Nothing until the log has told.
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

std::unique_ptr<base::Worker> make_slot_gauge(const stream::Client& client, const Source& source, bool is_paused) {
  return std::make_unique<SlotGauge>(client, source, is_paused);
}

}  // namespace app
