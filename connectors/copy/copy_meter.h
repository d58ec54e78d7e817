#pragma once

#include <map>

#include "connectors/source_status.h"

namespace connectors::postgres {

/// Sums up the copies that are under way, for status. No I/O.
class CopyMeter {
 public:
  /// `written` counts every row that this process has copied. Gives nothing if no table is being copied.
  std::optional<CopyTotals> read(const std::vector<base::TableStatus>& tables, uint64_t written, base::Instant now);

 private:
  std::map<std::string, uint64_t> unfinished_;  ///< Rows so far, by table.
  uint64_t finished_rows_ = 0;
  uint64_t written_at_start_ = 0;
  base::Instant started_;
};

}  // namespace connectors::postgres
