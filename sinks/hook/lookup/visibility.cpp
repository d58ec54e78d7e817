#include "sinks/hook/lookup/visibility.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/tasks/worker.h"
#include "base/text/text.h"

namespace sinks::hook {
namespace {

constexpr base::Millis kShortestVisibilityPoll{2};
constexpr base::Millis kLongestVisibilityPoll{100};

constexpr const char* kSystemIdQuery = "select system_identifier from pg_control_system()";
constexpr const char* kServerStateQuery = R"(
  select pg_is_in_recovery(), pg_current_snapshot(),
    case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_flush_lsn() end)";
// A transaction holds this lock until it is visible. One from before a wraparound or a restore does not hold it.
constexpr const char* kStillRunningQuery = R"(
  select transactionid from pg_locks
  where locktype = 'transactionid' and mode = 'ExclusiveLock' and transactionid::text = any($1::text[]))";

}  // namespace

bool snapshot_sees(std::string_view snapshot, uint32_t xid) {
  const std::vector<std::string_view> parts = base::split(snapshot, ':');
  const auto short_id = [](std::string_view id) {
    return static_cast<uint32_t>(base::parse_number<uint64_t>(id).value_or(0));
  };
  if (parts.size() < 3 || static_cast<int32_t>(xid - short_id(parts[1])) >= 0) return false;
  return std::ranges::count(base::split(parts[2], ','), xid, short_id) == 0;
}

CommitWaiter::CommitWaiter(const std::string& url, std::span<const std::string> source_urls, std::stop_token stop)
    : source_urls_(source_urls),
      stop_(std::move(stop)),
      is_source_(std::ranges::count(source_urls, url) > 0),
      source_url_(is_source_ ? url : "") {}

base::Result<std::string> CommitWaiter::ask_source(const std::string& url, const std::string& sql) {
  const auto ask = [&]() -> base::Result<std::string> {
    if (!source_) {
      WT_ASSIGN(source_, base::pg::Connection::open(url, stop_, base::pg::Connection::Mode::kReadOnly));
    }
    WT_ASSIGN(const base::pg::Rows rows, source_->run(sql));
    return rows.text(0, 0);
  };
  base::Result<std::string> answer = ask();
  if (answer) return answer;
  source_.reset();
  return base::within(answer.error(), "cannot compare its database with the source");
}

base::Result<bool> CommitWaiter::follows_source(base::pg::Connection& connection) {
  // Without a source to compare with, the events can only be taken to be this server's.
  if (is_source_ || source_urls_.empty()) return true;
  WT_ASSIGN(const base::pg::Rows rows, connection.run(kSystemIdQuery));
  if (rows.view(0, 0) == system_id_) return !source_url_.empty();
  system_id_.clear();
  source_url_.clear();
  for (const std::string& url : source_urls_) {
    source_.reset();
    WT_ASSIGN(const std::string theirs, ask_source(url, kSystemIdQuery));
    if (theirs != rows.view(0, 0)) continue;
    source_url_ = url;
    break;
  }
  source_.reset();
  system_id_ = rows.text(0, 0);
  return !source_url_.empty();
}

base::Result<bool> CommitWaiter::has_reached(schemas::Lsn reached, std::span<const CommitPoint> commits) {
  for (const CommitPoint& commit : commits) {
    if (commit.lsn < reached || (source_url_.empty() && commit.lsn == CommitPoint::kEverything)) continue;
    if (source_url_.empty()) return false;
    // After a restore, an event's LSN may never come. A server that has all of the source's WAL has all there is.
    if (source_end_at_ < commit.read_at) {
      const base::Instant asked_at = base::now();
      WT_ASSIGN(const std::string end, ask_source(source_url_, "select pg_current_wal_flush_lsn()"));
      source_end_ = schemas::parse_lsn(end).value_or(CommitPoint::kEverything);
      source_end_at_ = asked_at;
    }
    if (reached < source_end_) return false;
  }
  return true;
}

base::Result<std::optional<base::Error>> CommitWaiter::obstacle(base::pg::Connection& connection,
                                                                std::span<const CommitPoint> commits) {
  WT_ASSIGN(const base::pg::Rows state, connection.run(kServerStateQuery));
  const bool is_standby = state.flag(0, 0);
  if (is_standby || (!is_source_ && !source_url_.empty())) {
    WT_ASSIGN(const bool reached, has_reached(schemas::parse_lsn(state.view(0, 2)).value_or(schemas::Lsn()), commits));
    if (!reached) {
      return base::transient("PostgreSQL at {} has not yet replayed the transaction of an event", connection.label())
          .fix("check that it replicates from the source, and how far it is behind")
          .error();
    }
  }
  std::set<uint32_t> unseen;
  for (const CommitPoint& commit : commits) {
    if (!is_standby && commit.xid != 0 && !snapshot_sees(state.view(0, 1), commit.xid)) unseen.insert(commit.xid);
  }
  if (unseen.empty()) return std::nullopt;
  WT_ASSIGN(const base::pg::Rows running,
            connection.run(kStillRunningQuery, {fmt::format("{{{}}}", fmt::join(unseen, ","))}));
  if (running.empty()) return std::nullopt;
  return base::transient("transaction {} is not yet visible in PostgreSQL at {}", running.view(0, 0),
                         connection.label())
      .fix("check that the standbys in synchronous_standby_names are running")
      .error();
}

base::Result<> CommitWaiter::await(base::pg::Connection& connection, std::span<const CommitPoint> commits,
                                   base::Millis timeout) {
  WT_ASSIGN(const bool follows, follows_source(connection));
  if (!follows) return {};
  const base::Instant deadline = base::now() + timeout;
  for (base::Millis pause = kShortestVisibilityPoll;; pause = std::min(2 * pause, kLongestVisibilityPoll)) {
    WT_ASSIGN(const std::optional<base::Error> why, obstacle(connection, commits));
    if (!why) return {};
    if (base::now() >= deadline || !base::sleep_for(stop_, pause)) return base::Failure(*why);
  }
}

}  // namespace sinks::hook
