#pragma once

#include "app/verify/replica.h"
#include "sinks/keyed/config.h"
#include "sinks/keyed/state/sink_state.h"

namespace app::verify {

/// The target of a keyed sink. It never claims the target, so the sink's worker goes on undisturbed.
class KeyedReplica final : public Replica {
 public:
  /// `sink` and `source` must outlive it.
  static base::Result<std::unique_ptr<KeyedReplica>> open(const Sink& sink, const Source& source,
                                                          base::Millis stall_timeout, const std::stop_token& stop);

  base::Result<> load() override;
  /// The sink stores this some time after it has written the records.
  base::Result<int64_t> applied(const std::string& topic) override;

  /// Asks the sink to build a table that is ready again. The table is not ready until a new copy has replaced this one.
  base::Result<> request_rebuild(const TablePair& pair);

  /// As last loaded, of a table that is ready.
  [[nodiscard]] const sinks::keyed::TableState& state_of(const TablePair& pair) const {
    return state_.tables.at(pair.topic);
  }
  [[nodiscard]] sinks::keyed::Target& target() { return *target_; }
  /// Another connection, for another thread.
  base::Result<std::unique_ptr<sinks::keyed::Target>> connect_to_target() const;

 private:
  KeyedReplica(const Sink& sink, const Source& source, base::Millis stall_timeout, std::stop_token stop);

  base::Result<sinks::keyed::SinkState> read_state();
  base::Result<std::string> read_log_id() override;
  base::Result<std::optional<stream::Origin>> read_server() override;
  base::Result<Progress> read_progress() override;
  [[nodiscard]] std::optional<KeptTable> find_table(const std::string& topic) const override;
  [[nodiscard]] std::string table_error(const std::string& topic) const override;
  [[nodiscard]] std::string what_target_lacks(const TablePair& pair) const override;
  void narrow(connectors::postgres::TableFacts& facts) const override { facts.schema.objects.reset(); }

  const sinks::keyed::Options& options_;
  std::unique_ptr<sinks::keyed::Target> target_;
  sinks::keyed::SinkState state_;
  std::map<std::string, sinks::keyed::FoundCopy> copies_;  ///< By id.
  std::string replaced_;                                   ///< The id of the copy that request_rebuild() last gave up.
};

}  // namespace app::verify
