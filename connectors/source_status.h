#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/tasks/worker_status.h"

namespace connectors {

/// All the copies that a source has under way.
struct CopyTotals {
  uint64_t rows = 0;
  uint64_t rows_expected = 0;  ///< An estimate.
  int64_t rows_per_second = 0;
  std::optional<int64_t> seconds_left;

  bool operator==(const CopyTotals&) const = default;
};

/// A backfill that is queued or under way, or the last that a table has had for a sink.
struct BackfillStatus {
  std::string sink;  ///< As pipeline.sink.
  std::string table;
  int64_t request = 0;  ///< The offset of its request in the control topic.
  bool is_finished = false;
  uint64_t rows = 0;  ///< Read so far.
  std::optional<uint64_t> rows_expected;
  std::string error;

  /// Such as "backfill of public.orders: 200 of about 5000 rows read".
  [[nodiscard]] std::string text() const;
  bool operator==(const BackfillStatus&) const = default;
};

/// What only a source has in its status.
struct SourceStatus final : base::StatusDetails {
  std::optional<uint64_t> wal_held_bytes;
  std::optional<double> lag_seconds;          ///< From the commit of the latest change to its reading.
  std::map<std::string, double> topic_rates;  ///< Events a second, of the topics that get any.
  bool has_captured = false;                  ///< Until it has, there is nothing to say of the next two.
  std::optional<uint64_t> row_store_bytes;    ///< Nothing if it keeps no row store.
  std::optional<CopyTotals> copy;             ///< Nothing if it copies no table.
  std::vector<BackfillStatus> backfills;

  void add_to_json(base::Json& entry) const override;
  /// Nothing if the entry is not a source's.
  static std::optional<SourceStatus> from_json(const base::Json& entry);
};

}  // namespace connectors
