#pragma once

#include "connectors/postgres/capture.h"
#include "connectors/postgres/startup/slot_recovery.h"

namespace connectors::postgres {

/// A source from the moment that it has claimed the log and knows where to go on, until it fails or stops: its row
/// store, its tables and its Capture.
class CaptureEpoch {
 public:
  /// All of these must outlive the epoch.
  struct Context {
    const stream::Client& client;
    const Options& options;
    SourceDatabase& database;
    WalSource& wal;  ///< It has started at start_position().origin().
    LogWriter& writer;
    base::StatusBoard& board;
    const std::stop_token& stop;
  };

  static StreamPosition start_position(const SlotRecovery& recovery) {
    return {recovery.start, recovery.confirmed, recovery.last_transaction};
  }

  static base::Result<std::unique_ptr<CaptureEpoch>> begin(
      const Context& context, const SlotRecovery& recovery,
      const RowStore::OpenFiles& open_files = base::BulkStore::open);

  [[nodiscard]] Capture& capture() { return *capture_; }

 private:
  CaptureEpoch() = default;

  std::unique_ptr<RowStore> store_;  ///< Null for a source that keeps no rows.
  std::optional<TableSet> tables_;
  std::optional<Capture> capture_;
};

}  // namespace connectors::postgres
