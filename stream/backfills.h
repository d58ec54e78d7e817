#pragma once

/// The control records of backfills. A backfill is a copy of a table for one audience, which the source writes to a
/// side topic. Its rows have positions among the table's changes, and the marks cover them.

#include "stream/control_log.h"

namespace stream {

/// The audience that is the row stores of standbys. Any other is a sink's full name, which has a dot.
inline constexpr const char* kStandbyAudience = "_standbys";

struct BackfillRequest {
  std::string audience;
  std::string topic;  ///< The table's.
  std::string where;  ///< A rule that the rows must match. Empty for all.
  /// The audience keeps a replica. So the rows are flagged as a repeated copy, and unless `where` picks among them, a
  /// truncate comes first.
  bool for_replica = false;
  std::string reason;
  int64_t offset = 0;  ///< Of its control record, once that has been read back.

  [[nodiscard]] base::Json to_json() const;
  static BackfillRequest from_json(const base::Json& json);
  bool operator==(const BackfillRequest&) const = default;
};

/// Gives the offset of the last control record. A request takes the place of an equal one that is not finished.
base::Result<int64_t> request_backfills(const Client& client, std::string_view source,
                                        std::span<const BackfillRequest> requests);
/// The newest request of each kind, oldest first.
std::vector<BackfillRequest> find_backfills(const ControlLog& control, std::string_view source);
/// The offset of the newest request for all of a table's rows, or -1.
int64_t last_backfill(const ControlLog& control, std::string_view source, std::string_view audience,
                      std::string_view topic);

/// The source lists a side topic before it writes to it, so that the audience finds it.
base::Result<> list_side_topic(const Client& client, std::string_view source, std::string_view audience,
                               std::string_view topic);
/// The topics of the tables that have a side topic for the audience.
std::vector<std::string> backfilled_topics(const ControlLog& control, std::string_view source,
                                           std::string_view audience);

/// Says that a sink's rules need the old rows of the tables that match `patterns`. While the row store lacks one, the
/// source then looks it up in the database.
base::Result<> ask_for_old_rows(const Client& client, const ControlLog& control, std::string_view source,
                                std::string_view sink, const std::vector<std::string>& patterns);
/// The patterns of all sinks.
std::vector<std::string> old_rows_asked_for(const ControlLog& control, std::string_view source);

}  // namespace stream
