#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "base/clock.h"
#include "schemas/position.h"

namespace connectors {

/// Works out the age of the oldest commit that is not yet in the log. No I/O.
///
/// A commit that has been read tells its own time. For those that have not, it goes by samples of where the database's
/// WAL ended. Times of commits are compared only with the database's own clock, so that may differ from ours.
class LagMeter {
 public:
  /// The WAL was whole up to `end`, when the database's clock showed `clock_ms`.
  void sample(schemas::Lsn end, int64_t clock_ms, base::Instant now);

  /// The stream is within a transaction that committed at this time.
  void read(int64_t commit_ms) {
    if (!unsealed_commit_ms_) unsealed_commit_ms_ = commit_ms;
    last_commit_ms_ = commit_ms;
  }
  /// What was read since the last span has left nothing to write.
  void skip() { unsealed_commit_ms_.reset(); }
  /// What was read is in the log once this many spans are durable.
  void seal(uint64_t spans, base::Instant now);
  /// Every commit before `reached` has been read.
  void advance(schemas::Lsn reached, uint64_t durable_spans);

  /// Nothing if it is not known.
  [[nodiscard]] std::optional<double> seconds(base::Instant now) const;
  /// Since when there has been WAL that the stream has not passed, if there is any.
  [[nodiscard]] std::optional<base::Instant> unread_since() const;
  [[nodiscard]] uint64_t unread_bytes() const;
  /// When the oldest span that is not durable was sealed, if there is one.
  [[nodiscard]] std::optional<base::Instant> unwritten_since() const;

 private:
  struct Sample {
    schemas::Lsn end;
    base::Instant taken_at;
  };
  struct Span {
    uint64_t number = 0;
    std::optional<int64_t> first_commit_ms;
    base::Instant sealed_at;
  };

  [[nodiscard]] std::optional<int64_t> oldest_unwritten_commit_ms() const;

  std::optional<std::pair<int64_t, base::Instant>> clocks_;  ///< The database's and ours, at the last sample.
  std::deque<Sample> unread_;
  std::deque<Span> unwritten_;
  std::optional<int64_t> unsealed_commit_ms_;
  std::optional<int64_t> last_commit_ms_;
  schemas::Lsn reached_;
  /// Until the stream has passed a sample, there may be unread commits that are older than any.
  bool has_passed_a_sample_ = false;
};

}  // namespace connectors
