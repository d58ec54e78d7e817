#include "connectors/postgres/delay_finder.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/config/units.h"
#include "base/text/duration_text.h"
#include "stream/client/broker_trouble.h"

namespace connectors::postgres {
namespace {

using base::Error;
using base::ErrorKind;
using base::Instant;

/// What takes less than this is not worth a word.
constexpr base::Seconds kNoticeable{2};
/// A wait for another's transaction, or for the log, is for someone to look at after this long.
constexpr base::Seconds kLongWait{10};
constexpr size_t kMostWaitingTables = 3;
constexpr base::Seconds kWritersInterval{3};
/// A slot moves on only when the server lists its running transactions, every 15 s, so a younger one holds little back.
constexpr double kOldSeconds = 30;
constexpr double kOldPreparedSeconds = 3;
constexpr double kAbandonedSeconds = 600;
constexpr uint64_t kMuchWalBytes = uint64_t{1} << 30;

double in_seconds(Instant::duration duration) { return std::chrono::duration<double>(duration).count(); }

std::string waited_text(Instant::duration duration) { return base::duration_text(in_seconds(duration)); }

ErrorKind kind_after(Instant::duration waited) {
  return waited < kLongWait ? ErrorKind::kTransient : ErrorKind::kPermanent;
}

Error rate_limit_delay(const CopySettings& copy) {
  return base::transient("its copy is held to its rate limit of {} a second",
                         copy.rows_per_second > 0 ? fmt::format("{} rows", copy.rows_per_second)
                                                  : base::size_text(copy.bytes_per_second))
      .fix("if the database can take more load, raise the source's copy.rate_limit")
      .error();
}

}  // namespace

Error wait_delay(std::string_view waiting, Instant::duration waited, const OpenTransaction& transaction) {
  return {kind_after(waited), fmt::format("{} has waited {} for {}", waiting, waited_text(waited), transaction.text()),
          transaction.fix()};
}

void DelayFinder::look(SourceDatabase& database, const SlotState& slot, Instant now) {
  awaits_standby_ = slot.awaits_standby;
  look_at_copies(database, now);
  if (now < writers_due_) return;
  writers_due_ = now + kWritersInterval;
  look_at_writers(database, slot, now);
}

void DelayFinder::look_at_copies(SourceDatabase& database, Instant now) {
  copy_delays_.clear();
  awaited_xids_.clear();
  for (const Table* table : std::views::values(tables_.to_copy())) {
    const std::optional<Copier::Wait> wait = copier_.wait_of(*table);
    if (!wait || !table->facts) continue;
    const std::string waiting = fmt::format("the {} of table {}", table->backfill() != nullptr ? "backfill" : "copy",
                                            table->facts->schema.name.text());
    std::vector<Error>& delays = copy_delays_[table];
    const auto holders = database.find_open_transactions(TableHolders{table->facts->relation.oid, wait->writers});
    for (const OpenTransaction& holder : holders.value_or(std::vector<OpenTransaction>())) {
      delays.push_back(wait_delay(waiting, now - wait->since, holder));
      awaited_xids_.push_back(holder.xid);
    }
    if (delays.empty() && wait->writers.empty()) {
      delays.push_back({kind_after(now - wait->since),
                        fmt::format("{} has waited {} for a lock, or for a commit to become visible", waiting,
                                    waited_text(now - wait->since)),
                        "see the sessions that wait in pg_stat_activity at the source"});
    }
    if (copy_delays_.size() == kMostWaitingTables) break;
  }
}

void DelayFinder::look_at_writers(SourceDatabase& database, const SlotState& slot, Instant now) {
  const auto writers = database.find_open_transactions({}).value_or(std::vector<OpenTransaction>());
  const std::map<std::string, Instant> earlier = std::exchange(first_seen_, {});
  for (const OpenTransaction& each : writers)
    first_seen_[each.xid] = earlier.contains(each.xid) ? earlier.at(each.xid) : now;
  held_wal_.reset();
  if (writers.empty()) return;
  const OpenTransaction& oldest = writers.front();
  const bool is_prepared = oldest.pid == 0;
  const double age = oldest.age_seconds.value_or(in_seconds(now - first_seen_.at(oldest.xid)));
  if (age < (is_prepared ? kOldPreparedSeconds : kOldSeconds) || std::ranges::count(awaited_xids_, oldest.xid) > 0)
    return;
  const bool needs_attention = age >= kAbandonedSeconds && (is_prepared || slot.held_bytes >= kMuchWalBytes);
  held_wal_ = {needs_attention ? ErrorKind::kPermanent : ErrorKind::kTransient,
               fmt::format("slot {} keeps {} of WAL, and cannot release what was written since the start of {}",
                           options_.slot, base::size_text(slot.held_bytes), oldest.text()),
               oldest.fix()};
}

std::optional<Error> DelayFinder::stream_delay(const StreamPosition& stream_position, Instant now) const {
  if (const auto since = lag_.unwritten_since(); since && now - *since >= kNoticeable) {
    const Error cause = stream::why_brokers_are_slow();
    return Error{kind_after(now - *since),
                 fmt::format("the log has taken {} so far over a write: {}", waited_text(now - *since), cause.message),
                 cause.fix};
  }
  if (const std::optional<Begin>& open = stream_position.transaction();
      open && now - transaction_.second >= kNoticeable) {
    return base::transient("it has been reading one large transaction for {}: xid {}, with {} changes so far",
                           waited_text(now - transaction_.second), open->xid, stream_position.ordinal())
        .fix("later commits wait for it, so split a large update into several transactions")
        .error();
  }
  const auto since = lag_.unread_since();
  if (!since || now - *since < kNoticeable) return std::nullopt;
  const std::string unread = base::size_text(lag_.unread_bytes());
  if (awaits_standby_) {
    return Error{kind_after(now - *since),
                 fmt::format("PostgreSQL holds back {} of WAL until its standbys have confirmed it", unread),
                 "see that the standbys in synchronized_standby_slots are running"};
  }
  return base::transient("it has {} of WAL yet to read, which PostgreSQL decodes in one process", unread)
      .fix("wait. PostgreSQL sends nothing of a large transaction until it has decoded all of it")
      .error();
}

std::vector<Error> DelayFinder::delays(const StreamPosition& stream_position, Instant now) {
  const std::optional<Begin>& open = stream_position.transaction();
  if (open && open->commit_lsn != transaction_.first) transaction_ = {open->commit_lsn, now};
  std::vector<Error> all;
  if (std::optional<Error> delay = stream_delay(stream_position, now)) all.push_back(*std::move(delay));
  for (const auto& [table, waits] : copy_delays_) {
    if (copier_.wait_of(*table)) all.insert(all.end(), waits.begin(), waits.end());
  }
  if (copier_.is_throttled()) all.push_back(rate_limit_delay(options_.spec.copy));
  if (held_wal_) all.push_back(*held_wal_);
  return all;
}

std::string DelayFinder::fix_for(const Table& table) const {
  const auto found = copy_delays_.find(&table);
  return found == copy_delays_.end() || found->second.empty() ? "end them, or wait" : found->second.front().fix;
}

}  // namespace connectors::postgres
