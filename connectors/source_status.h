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

/// What only a source has in its status.
struct SourceStatus final : base::StatusDetails {
  std::optional<uint64_t> wal_held_bytes;
  std::optional<double> lag_seconds;          ///< From the commit of the latest change to its reading.
  std::map<std::string, double> topic_rates;  ///< Events a second, of the topics that get any.
  bool has_captured = false;                  ///< Until it has, there is nothing to say of the next two.
  std::optional<uint64_t> row_store_bytes;    ///< Nothing if it keeps no row store.
  std::optional<CopyTotals> copy;             ///< Nothing if it copies no table.

  void add_to_json(base::Json& entry) const override;
  /// Nothing if the entry is not a source's.
  static std::optional<SourceStatus> from_json(const base::Json& entry);
};

}  // namespace connectors
