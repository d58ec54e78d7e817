#include "connectors/postgres/copy/copier.h"

#include <algorithm>

#include "base/logging/log.h"
#include "schemas/evolution.h"

namespace connectors::postgres {
namespace {

using base::Millis;
using base::Result;
using schemas::Lsn;
using Task = CopyRequest::Task;
using Purpose = CopyProgress::Kind;

constexpr uint64_t kFirstChunkRows = 1000;
constexpr Throttle::Load kChunk{.rows = 25000, .bytes = 4 << 20};
/// More parts than workers, so that none is left with a long one at the end.
constexpr size_t kPartsPerWorker = 4;
/// At this many, the wanted keys are read between ranges, well before so many gather that the copy starts over.
constexpr size_t kManyWantedKeys = 200;
/// The workers read on while chunks wait to be written, up to this many and this much: one large one, or many small
/// ones.
constexpr size_t kWaitingChunks = 64;
constexpr uint64_t kWaitingBytes = kChunk.bytes;
/// Up to this much, small chunks wait for one another, so as to share a barrier and a mark.
constexpr uint64_t kBytesPerBarrier = 512 << 10;
constexpr size_t kMaxStreamedXids = 1 << 20;
constexpr Millis kIdlePause{200};
constexpr Millis kWorkerPause{1};
constexpr Millis kBarrierWait{100};
constexpr Millis kRetryPause{20};
constexpr Millis kShortRead{200};
constexpr Millis kGiveWayPause{2000};
constexpr Millis kMoment{1000};

bool is_ready(const CopyJob& job, Lsn lsn) { return job.result && job.barrier && lsn > *job.barrier; }

base::Failure cannot_copy(const Table& table, base::Error error) {
  return base::within(std::move(error), "cannot copy table {}", table.name.text());
}

}  // namespace

Copier::Copier(const Options& options, SourceDatabase& database, TableSet& tables, LogWriter& writer,
               RowStoreAccess& store_access)
    : options_(options),
      database_(database),
      tables_(tables),
      writer_(writer),
      out_(tables, writer, store_access),
      throttle_(options.spec.copy) {}

bool Copier::is_due(Lsn lsn, base::Instant now) const {
  return writer_.has_replayed(lsn) &&
         (now >= next_step_ || std::ranges::any_of(jobs_, [&](const CopyJob& job) { return is_ready(job, lsn); }));
}

bool Copier::holds_stream() const {
  return std::ranges::any_of(jobs_,
                             [](const CopyJob& job) { return job.chunk.is_lending() && job.chunk.is_crowded(); });
}

std::optional<uint64_t> Copier::rows_expected(const Table& table) const {
  const auto active = active_copies_.find(&table);
  return active == active_copies_.end() ? std::nullopt : active->second.rows_expected;
}

std::optional<Copier::Wait> Copier::wait_of(const Table& table) const {
  const auto found = active_copies_.find(&table);
  if (found == active_copies_.end() || !table.needs_copy()) return std::nullopt;
  const ActiveCopy& active = found->second;
  const std::optional<base::Instant> since = active.writers.empty() ? active.locked_since : active.listed_at;
  return since && base::now() - *since > kMoment ? std::optional(Wait{*since, active.writers}) : std::nullopt;
}

bool Copier::is_throttled() const { return throttled_at_ && !is_idle() && base::now() - *throttled_at_ < 2 * kMoment; }

bool Copier::observe(const Table& table, const StreamedChange& change, schemas::Row old_row) {
  const auto active = table.progress.copy ? active_copies_.find(&table) : active_copies_.end();
  if (active == active_copies_.end()) return false;
  std::vector<Xid>& streamed = active->second.streamed;
  if (streamed.size() <= kMaxStreamedXids && (streamed.empty() || streamed.back() != change.xid))
    streamed.push_back(change.xid);
  bool lends = false;
  for (CopyJob& job : jobs_) {
    if (&job.table != &table) continue;
    job.chunk.observe(change);
    if (!job.chunk.is_lending() || job.is_void() || change.old_key.empty()) continue;
    job.chunk.lend(change.old_key, old_row);
    lends = true;
  }
  return lends;
}

void Copier::on_key_change(Table& table, const KeyValues& from, const KeyValues& to) {
  const CopyProgress& copy = *table.progress.copy;
  table.progress.drop_suspended();
  tables_.mark_changed(table);
  // After the last range, readers have every row but the wanted ones. So a copy ends although keys go on changing.
  if (copy.ranges.empty() && !copy.wanted.contains(from)) return;
  for (CopyJob& job : jobs_) {
    if (&job.table == &table) job.wanted.erase(to);
  }
  if (!table.progress.want(to)) ++table.repairs;
}

Result<> Copier::step(Lsn lsn) {
  WT_TRY(collect());
  bool may_write = true;
  for (const uint64_t before = out_.rows(); may_write && out_.rows() - before < kChunk.rows / 4;) {
    WT_ASSIGN(may_write, write_one(lsn));
  }
  WT_TRY(dispatch(lsn));
  WT_TRY(write_barrier());
  if (is_idle()) workers_.clear();
  const bool reading = std::ranges::any_of(workers_, &CopyWorker::is_reading);
  if (!reading && base::now() < throttle_.free_at()) throttled_at_ = base::now();
  next_step_ = base::now() + (reading ? kWorkerPause : is_idle() ? kIdlePause : kRetryPause);
  return {};
}

Result<> Copier::poll_workers() {
  WT_TRY(collect());
  WT_TRY(write_barrier());
  const auto holds_lock = [now = base::now()](const CopyJob& job) {
    return (job.task == Task::kWhole || job.is_reading()) && now - job.started > kShortRead;
  };
  if (std::ranges::none_of(jobs_, holds_lock)) return {};
  WT_ASSIGN(const std::vector<int64_t> blockers, database_.blocking_pids());
  for (const int64_t pid : blockers) {
    const auto job = std::ranges::find(
        jobs_, pid, [](const CopyJob& each) { return each.worker == nullptr ? 0 : each.worker->backend_pid(); });
    if (job == jobs_.end() || !holds_lock(*job)) continue;
    base::log_info("source {}: the copy of table {} gives way to a statement that waits for it", options_.spec.name,
                   job->table.name.text());
    abandon(job, kGiveWayPause);
  }
  return {};
}

Result<> Copier::collect() {
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    if (job->is_void()) {
      job = abandon(job, {});
      continue;
    }
    std::optional<Result<CopyResult>> result = job->worker == nullptr ? std::nullopt : job->worker->collect();
    if (result && !*result) return cannot_copy(job->table, result->error());
    if (result) throttle_.correct(std::exchange(job->booked, {}), (*result)->load);
    if (result && (*result)->obstacle) {
      if ((*result)->obstacle == TableReader::Obstacle::kChanged) tables_.force_rescan();
      std::optional<base::Instant>& locked_since = active_copies_.at(&job->table).locked_since;
      if ((*result)->obstacle == TableReader::Obstacle::kLocked && !locked_since) locked_since = job->started;
      job = abandon(job, kRetryPause);
      continue;
    }
    if (result) accept(*job, **std::move(result));
    ++job;
  }
  return {};
}

Result<> Copier::write_barrier() {
  const auto lacks_one = [](const CopyJob& job) { return job.has_snapshot && !job.barrier; };
  const auto first = std::ranges::find_if(jobs_, lacks_one);
  if (first == jobs_.end()) return {};
  const bool more_are_coming = std::ranges::any_of(jobs_, &CopyJob::is_reading) &&
                               tables_.to_copy().size() > jobs_.size() && waiting_bytes() < kBytesPerBarrier;
  if (more_are_coming && base::now() - first->started < kBarrierWait) return {};
  WT_ASSIGN(const Lsn barrier, database_.write_barrier());
  for (CopyJob& job : jobs_) {
    if (lacks_one(job)) job.barrier = barrier;
  }
  return {};
}

void Copier::accept(CopyJob& job, CopyResult result) {
  ActiveCopy& active = active_copies_.at(&job.table);
  active.locked_since.reset();
  if (result.load.rows > 0) active.row_bytes = result.load.bytes / result.load.rows + 1;
  if (result.plan.rows) active.rows_expected = result.plan.rows;
  if (!result.plan.splits.empty()) {
    std::vector<KeyRange>& ranges = job.table.progress.copy->ranges;
    for (const KeyValues& split : result.plan.splits) {
      ranges.back().through = split;
      ranges.push_back({.after = split});
    }
    job.through = result.plan.splits.front();
  }
  if (!std::exchange(job.has_snapshot, true)) {
    active.planned = active.planned || job.is_measuring;
    std::erase_if(active.streamed, [&](Xid xid) { return result.snapshot.sees(xid); });
    job.chunk.open(result.snapshot, job.task == Task::kWhole ? RowBlock() : std::move(result.block));
  }
  if (job.task != Task::kWhole) job.worker = nullptr;
  job.result = std::move(result);
}

Result<bool> Copier::write_one(Lsn lsn) {
  const auto job =
      std::ranges::find_if(jobs_, [&](const CopyJob& each) { return is_ready(each, lsn) && !each.is_void(); });
  if (job == jobs_.end()) return false;
  Table& table = job->table;
  const Result<bool> done = out_.write(*job, lsn);
  if (!done) return cannot_copy(table, done.error());
  if (!*done) {
    // The other jobs get a turn before this one's next rows.
    jobs_.splice(jobs_.end(), jobs_, job);
    return false;
  }
  const bool is_current = job->repairs == table.repairs;
  jobs_.erase(job);
  if (is_current) finish_if_done(table);
  // A table's progress goes into a mark after each of its chunks.
  return std::ranges::none_of(jobs_, [&](const CopyJob& other) { return &other.table == &table; });
}

bool Copier::has_room() const {
  const auto workers = static_cast<size_t>(options_.spec.copy.workers);
  if (jobs_.size() < workers) return true;
  const auto waiting = static_cast<size_t>(std::ranges::count(jobs_, nullptr, &CopyJob::worker));
  return jobs_.size() - waiting < workers && waiting < kWaitingChunks && waiting_bytes() < kWaitingBytes;
}

uint64_t Copier::waiting_bytes() const {
  uint64_t bytes = 0;
  for (const CopyJob& job : jobs_) bytes += job.result ? job.result->load.bytes : 0;
  return bytes;
}

void Copier::finish_if_done(Table& table) {
  const CopyProgress& copy = *table.progress.copy;
  if (!copy.ranges.empty() || !copy.wanted.empty() || copy.announce) return;
  const std::string& source = options_.spec.name;
  if (copy.kind == Purpose::kCompare) {
    base::log_info("source {}: compared {} rows of {} with the row store", source, copy.rows, table.name.text());
  } else if (copy.kind == Purpose::kBackfill) {
    base::log_info("source {}: read {} rows of {} for {}", source, copy.rows, table.name.text(),
                   table.backfill()->audience);
  } else if (copy.rows > 0) {
    base::log_info("source {}: copied {} rows of {}{}", source, copy.rows, table.name.text(),
                   copy.kind == Purpose::kFill ? " into the row store" : "");
  }
  CopyWriter::finish(table);
}

CopyWorker* Copier::free_worker() {
  for (CopyWorker& worker : workers_) {
    if (std::ranges::none_of(jobs_, [&](const CopyJob& job) { return job.worker == &worker; })) return &worker;
  }
  return std::ssize(workers_) < options_.spec.copy.workers ? &workers_.emplace_back(database_) : nullptr;
}

Result<> Copier::dispatch(Lsn lsn) {
  std::erase_if(active_copies_, [&](const auto& active) {
    return !active.first->needs_copy() &&
           std::ranges::none_of(jobs_, [&](const CopyJob& job) { return &job.table == active.first; });
  });
  const auto may_start = [&] { return base::now() >= throttle_.free_at(); };
  for (CopyJob& job : jobs_) {
    if (!job.result && !job.is_reading() && !job.is_void() && may_start()) start(job, {Task::kMore, *job.table.facts});
  }
  auto& to_copy = tables_.to_copy();
  // Each table gets one worker before any gets a second.
  for (int32_t share = 0; share < options_.spec.copy.workers; ++share) {
    for (auto listed = to_copy.begin(); listed != to_copy.end();) {
      Table& table = *listed->second;
      table.is_listed_to_copy = table.can_copy();
      listed = table.is_listed_to_copy ? std::next(listed) : to_copy.erase(listed);
      if (!table.is_listed_to_copy) continue;
      if (!has_room() || !may_start()) return {};
      if (std::ranges::count(jobs_, &table, [](const CopyJob& job) { return &job.table; }) != share) continue;
      WT_ASSIGN(const bool clear, tables_.is_repair_marked(table) ? writers_are_gone(table) : false);
      std::optional<CopyRequest> request = clear ? next_request(table) : std::nullopt;
      if (!request) continue;
      request->must_see = active_copies_.at(&table).streamed;
      CopyProgress& copy = *table.progress.copy;
      if (request->task == Task::kRange && !copy.began) copy.began = writer_.position(Lsn(lsn.value - 1), 0);
      CopyJob& job = jobs_.emplace_back(table, *free_worker(), request->task);
      job.through = request->range.through;
      job.wanted = request->wanted;
      job.is_measuring = request->max_parts > 0;
      start(job, *std::move(request));
    }
    if (active_copies_.empty()) break;
  }
  return {};
}

Result<bool> Copier::writers_are_gone(Table& table) {
  auto [entry, anew] = active_copies_.try_emplace(&table);
  ActiveCopy& active = entry->second;
  if (base::now() < active.not_before) return false;
  if (active.repairs != table.repairs) active.planned = false;
  anew = anew || active.streamed.size() > kMaxStreamedXids || active.repairs != table.repairs;
  if (!anew && active.writers.empty()) return true;
  if (anew) {
    active.streamed.clear();
    active.listed_at = base::now();
  }
  active.repairs = table.repairs;
  if (table.progress.is_running(Purpose::kReshape)) {
    active.writers.clear();
    return true;
  }
  WT_ASSIGN(active.writers,
            database_.find_writers(table.facts->relation.oid, anew ? std::nullopt : std::optional(active.writers)));
  if (!active.writers.empty()) active.not_before = base::now() + kRetryPause;
  return active.writers.empty();
}

std::optional<CopyRequest> Copier::next_request(const Table& table) const {
  const CopyProgress& copy = *table.progress.copy;
  const auto has_job = [&](auto condition) {
    return std::ranges::any_of(jobs_, [&](const CopyJob& job) { return &job.table == &table && condition(job); });
  };
  const bool is_idle = !has_job([](const CopyJob&) { return true; });
  // A keyed table's truncate goes out before its first snapshot. Written with a chunk, it would wipe out the rows that
  // were inserted into that chunk's range while it waited.
  const bool prepare =
      copy.announce || (table.schema() != nullptr && !schemas::keeps_rows(*table.schema(), *table.catalog_schema));
  CopyRequest request;
  if (table.catalog_schema->keyless() || prepare || copy.ranges.empty()) {
    if (!is_idle) return std::nullopt;
    if (table.catalog_schema->keyless() && !copy.ranges.empty()) request.task = Task::kWhole;
    if (!table.catalog_schema->keyless() && !prepare && !copy.wanted.empty())
      request = {.task = Task::kWanted, .wanted = copy.wanted};
  } else if (copy.wanted.size() >= kManyWantedKeys &&
             !has_job([](const CopyJob& job) { return job.task != Task::kRange; })) {
    request = {.task = Task::kWanted, .wanted = copy.wanted};
  } else {
    const auto range = std::ranges::find_if(copy.ranges, [&](const KeyRange& each) {
      return !has_job([&](const CopyJob& job) { return job.task != Task::kRange || job.through == each.through; });
    });
    if (range == copy.ranges.end()) return std::nullopt;
    request = {.task = Task::kRange, .range = *range};
  }
  const ActiveCopy& active = active_copies_.at(&table);
  const bool is_whole = request.task == Task::kWhole ||
                        (request.task == Task::kRange && copy.ranges.size() == 1 && request.range.through.empty());
  if (copy.kind == Purpose::kPartitions) {
    request.only = table.progress.partitions;
  } else if (is_whole && !active.planned && (active.row_bytes > 0 || request.task == Task::kWhole)) {
    // Most tables fit in their first chunk, and need never be measured.
    request.max_parts = request.task == Task::kWhole || options_.spec.copy.workers == 1
                            ? 1
                            : kPartsPerWorker * options_.spec.copy.workers;
  }
  request.facts = *table.facts;
  return request;
}

void Copier::start(CopyJob& job, CopyRequest request) {
  const uint64_t row_bytes = active_copies_.at(&job.table).row_bytes;
  request.limit = throttle_.portion(kChunk);
  request.limit.rows =
      std::clamp<uint64_t>(row_bytes == 0 ? kFirstChunkRows : request.limit.bytes / row_bytes, 1, request.limit.rows);
  job.booked = request.task == Task::kPrepare ? Throttle::Load() : request.limit;
  throttle_.book(job.booked, base::now());
  job.worker->start(std::move(request));
}

Copier::Jobs::iterator Copier::abandon(Jobs::iterator job, Millis pause) {
  // Only closing the connection ends a COPY that is under way.
  if (job->is_reading() || (job->task == Task::kWhole && job->has_snapshot)) job->worker->cancel();
  active_copies_.at(&job->table).not_before = base::now() + pause;
  return jobs_.erase(job);
}

}  // namespace connectors::postgres
