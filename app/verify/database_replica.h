#pragma once

#include "app/verify/replica.h"
#include "sinks/database/state/managed_tables.h"

namespace app::verify {

/// The target of a database sink.
class DatabaseReplica final : public Replica {
 public:
  /// `sink` and `source` must outlive it.
  static base::Result<std::unique_ptr<DatabaseReplica>> open(const Sink& sink, const Source& source,
                                                             base::Millis stall_timeout, const std::stop_token& stop);

  base::Result<> load() override;
  /// The sum of the target's offsets in the topic.
  base::Result<int64_t> applied(const std::string& topic) override;
  base::Result<int64_t> applied_in_all();
  /// Calls `read` in a transaction in which it can read the target's table.
  base::Result<> reading(const sinks::database::Table& table, const std::function<base::Result<>()>& read);

  /// Within StateTables::begin_exclusive(): stores a table's changed state, and has the sink read it.
  base::Result<> store_and_notify_sink(sinks::database::ManagedTable& kept);
  /// The same, and only has the sink read its state and the catalog again.
  base::Result<> notify_sink();

  [[nodiscard]] sinks::database::Target& target() { return *target_; }
  [[nodiscard]] sinks::database::StateTables& state_tables() { return state_tables_; }
  [[nodiscard]] sinks::database::ManagedTables& managed_tables() { return managed_tables_; }

 private:
  DatabaseReplica(const Sink& sink, const Source& source, std::unique_ptr<sinks::database::Target> target,
                  base::Millis stall_timeout, std::stop_token stop);

  base::Result<std::string> read_log_id() override;
  base::Result<std::optional<stream::Origin>> read_server() override { return state_tables_.server(); }
  base::Result<Progress> read_progress() override;
  base::Result<> request_position(schemas::Lsn goal) override;
  base::Result<bool> has_failed_again() override;
  base::Result<> inspect(const std::string& topic) override;
  [[nodiscard]] std::optional<KeptTable> find_table(const std::string& topic) const override;
  [[nodiscard]] std::string sink_error() const override { return errors_.sink; }
  [[nodiscard]] std::string table_error(const std::string& topic) const override;
  [[nodiscard]] std::string what_target_lacks(const TablePair& pair) const override;
  void narrow(connectors::postgres::TableFacts& facts) const override;

  const std::unique_ptr<sinks::database::Target> target_;
  sinks::database::StateTables state_tables_{*target_, writer()};
  sinks::database::ManagedTables managed_tables_{*target_, state_tables_, writer()};
  sinks::database::StateTables::Errors errors_;
  std::optional<int64_t> first_failure_ms_;
};

}  // namespace app::verify
