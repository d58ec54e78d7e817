#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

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

/// The tables that the source is reading for one reason.
struct CopyGroup {
  /// In rising order of what it means for the sinks.
  enum class Activity {
    kFilling,    ///< Their rows go only into the row store.
    kComparing,  ///< Only the rows that differ from the row store are copied.
    kWaiting,    ///< No row can be read until a transaction at the source ends.
    kCopying,
  };

  Activity activity = Activity::kCopying;
  std::string reason;               ///< It follows "because".
  std::vector<std::string> tables;  ///< The first few.
  uint64_t table_count = 0;

  /// Such as "copying public.orders, because its key changed".
  [[nodiscard]] std::string text() const;
  bool operator==(const CopyGroup&) const = default;
};

/// "filling", "comparing", "waiting" or "copying".
std::string_view activity_name(CopyGroup::Activity activity);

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
  bool is_slot_lost = false;  ///< Only while the source is paused. One that runs makes a new slot.
  /// The age of the oldest commit that is not yet in the log. Nothing if that is not known.
  std::optional<double> lag_seconds;
  std::map<std::string, double> topic_rates;  ///< Events a second, of the topics that get any.
  bool has_captured = false;                  ///< Until it has, there is nothing to say of the next two.
  std::optional<uint64_t> row_store_bytes;    ///< Nothing if it keeps no row store.
  std::optional<CopyTotals> copy;             ///< Nothing if it copies no table.
  std::vector<CopyGroup> copies;              ///< In falling order of their activities.
  std::vector<BackfillStatus> backfills;
  uint64_t unrouted_events =
      0;  ///< Rows of outboxes that went to their tables' own topics, since this process started.
  std::set<std::string> routing_warnings;  ///< Of such rows and of skipped messages since then.
  std::vector<std::string>
      unfit_tables;  ///< A warning for each table that does not fit its outbox's settings or its `key`.
  /// When `lag_seconds` was worked out, in the source's own process. It is not in the JSON.
  std::optional<base::Instant> lag_measured_at;

  /// Brings `lag_seconds` up to `now`, for a source that is too busy or stuck to do so itself.
  void age_lag(base::Instant now);
  /// Clears the figures that hold only while the source runs.
  void clear_rates();

  void add_to_json(base::Json& entry) const override;
  /// Nothing if the entry is not a source's.
  static std::optional<SourceStatus> from_json(const base::Json& entry);
};

}  // namespace connectors
