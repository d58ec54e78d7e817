#include "connectors/copy/copy_meter.h"

#include <cmath>

namespace connectors::postgres {

std::optional<CopyTotals> CopyMeter::read(const std::vector<base::TableStatus>& tables, uint64_t written,
                                          base::Instant now) {
  if (unfinished_.empty()) {
    finished_rows_ = 0;
    written_at_start_ = written;
    started_ = now;
  }
  std::map<std::string, uint64_t> earlier = std::exchange(unfinished_, {});
  uint64_t rows = 0;
  uint64_t left = 0;
  for (const base::TableStatus& table : tables) {
    if (table.state != base::WorkerState::kCopying && table.state != base::WorkerState::kPreparing) continue;
    earlier.erase(table.name);
    rows += unfinished_[table.name] = table.rows_copied;
    left += std::max(table.rows_expected.value_or(0), table.rows_copied) - table.rows_copied;
  }
  if (unfinished_.empty()) return std::nullopt;
  for (const auto& [name, count] : earlier) finished_rows_ += count;
  rows += finished_rows_;
  const double seconds = std::chrono::duration<double>(now - started_).count();
  const double rate = seconds > 0 ? static_cast<double>(written - written_at_start_) / seconds : 0;
  CopyTotals totals{rows, rows + left, std::llround(rate)};
  if (rate > 0) totals.seconds_left = std::llround(std::ceil(static_cast<double>(left) / rate));
  return totals;
}

}  // namespace connectors::postgres
