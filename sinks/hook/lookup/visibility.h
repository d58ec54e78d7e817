#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/postgres/connection.h"
#include "sinks/hook/lookup/request.h"

namespace sinks::hook {

/// Whether a snapshot, as pg_current_snapshot() prints it, certainly sees the end of that transaction. An id of two
/// billion transactions ago looks like one to come, and is not certain.
bool snapshot_sees(std::string_view snapshot, uint32_t xid);

/// Waits until one database shows the transactions of some events. A primary sends a commit to its source before others
/// can see it, for as long as it waits for a synchronous standby. A standby has to replay it. For one thread.
class CommitWaiter {
 public:
  /// `source_urls` must outlive it.
  CommitWaiter(const std::string& url, std::span<const std::string> source_urls, std::stop_token stop);

  /// Whether the server is a source's or a physical copy of one. No other knows the events' transactions.
  base::Result<bool> follows_source(base::pg::Connection& connection);

  /// Once this succeeds, each later statement of the connection's transaction sees them all. The error is transient if
  /// `timeout` has passed first.
  base::Result<> await(base::pg::Connection& connection, std::span<const CommitPoint> commits, base::Millis timeout);

 private:
  /// Why they are not all visible yet.
  base::Result<std::optional<base::Error>> obstacle(base::pg::Connection& connection,
                                                    std::span<const CommitPoint> commits);
  base::Result<bool> has_reached(schemas::Lsn reached, std::span<const CommitPoint> commits);
  base::Result<std::string> ask_source(const std::string& url, const std::string& sql);

  std::span<const std::string> source_urls_;
  std::stop_token stop_;
  bool is_source_;
  std::string system_id_;   ///< That of the server when it was last asked.
  std::string source_url_;  ///< Of the source that has the same, if any.
  std::optional<base::pg::Connection> source_;
  schemas::Lsn source_end_;  ///< Where its WAL ended at some time after the next.
  base::Instant source_end_at_;
};

}  // namespace sinks::hook
