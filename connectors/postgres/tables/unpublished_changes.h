#pragma once

#include "base/tasks/worker.h"
#include "connectors/postgres/catalog/sizes.h"
#include "schemas/event.h"

namespace connectors::postgres {

/// Finds out whether a new table's rows were updated or deleted before it was published. They were if the server's
/// statistics come to count more such changes than the stream has had. No I/O.
class UnpublishedChanges {
 public:
  static constexpr const char* kReason =
      "the table was new, and rows were updated or deleted before it could be published";

  /// The table was created after `since_ms`, and has just been published.
  UnpublishedChanges(int64_t since_ms, base::Instant now) : since_ms_(since_ms), ends_at_(now + kStatisticsDelay) {}

  void count_streamed(schemas::Op op) { ++(op == schemas::Op::kDelete ? streamed_.deleted : streamed_.updated); }

  /// The kinds of event that hooks have missed, given the server's counts and a stream that has passed their changes.
  /// A row that was deleted has had no insert either.
  [[nodiscard]] std::string missed_ops(const ChangeCounts& counted) const {
    return counted.deleted > streamed_.deleted ? "cud" : counted.updated > streamed_.updated ? "u" : "";
  }

  [[nodiscard]] int64_t since_ms() const { return since_ms_; }
  /// Whether counts that are read at `now` have all that happened before the table was published.
  [[nodiscard]] bool is_final(base::Instant now) const { return now >= ends_at_; }

  struct Reading {
    ChangeCounts counts;
    schemas::Lsn barrier;  ///< Past the changes that they count.
    bool is_final = false;
  };
  std::optional<Reading> reading;  ///< One that the stream has yet to pass.
  base::Instant next_reading;

 private:
  static constexpr base::Seconds kStatisticsDelay{11};

  int64_t since_ms_;
  base::Instant ends_at_;
  ChangeCounts streamed_;
};

}  // namespace connectors::postgres
