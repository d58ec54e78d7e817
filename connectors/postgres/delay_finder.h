#pragma once

#include <map>

#include "connectors/lag_meter.h"
#include "connectors/postgres/copy/copier.h"
#include "connectors/postgres/wal/stream_position.h"

namespace connectors::postgres {

/// Finds what holds a running source up, or makes its slot keep WAL.
class DelayFinder {
 public:
  /// The references must outlive it.
  DelayFinder(const Options& options, TableSet& tables, const Copier& copier, const LagMeter& lag)
      : options_(options), tables_(tables), copier_(copier), lag_(lag) {}

  /// Call about once a second. It asks the server less often, and for its locks only while a copy waits. A query that
  /// fails costs only the details.
  void look(SourceDatabase& database, const SlotState& slot, base::Instant now);

  [[nodiscard]] std::vector<base::Error> delays(const StreamPosition& stream_position, base::Instant now);
  /// How to end what the table's copy waits for.
  [[nodiscard]] std::string fix_for(const Table& table) const;

 private:
  [[nodiscard]] std::optional<base::Error> stream_delay(const StreamPosition& stream_position, base::Instant now) const;
  void look_at_copies(SourceDatabase& database, base::Instant now);
  void look_at_writers(SourceDatabase& database, const SlotState& slot, base::Instant now);

  const Options& options_;
  TableSet& tables_;
  const Copier& copier_;
  const LagMeter& lag_;
  bool awaits_standby_ = false;
  std::pair<schemas::Lsn, base::Instant> transaction_;  ///< The commit LSN of the one being read, and since when.
  std::map<const Table*, std::vector<base::Error>> copy_delays_;
  std::optional<base::Error> held_wal_;
  std::map<std::string, base::Instant> first_seen_;  ///< By xid, for the transactions whose age is hidden.
  std::vector<std::string> awaited_xids_;            ///< Those that `copy_delays_` name.
  base::Instant writers_due_;
};

/// The delay of something that has been `waiting` for `waited` for the transaction.
base::Error wait_delay(std::string_view waiting, base::Instant::duration waited, const OpenTransaction& transaction);

}  // namespace connectors::postgres
