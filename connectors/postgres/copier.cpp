#include "connectors/postgres/copier.h"

#include <algorithm>

#include "base/log.h"
#include "connectors/postgres/change_writer.h"

namespace connectors::postgres {
namespace {

using base::Millis;
using base::Result;
using base::pg::Rows;
using schemas::Lsn;
using schemas::Row;

constexpr size_t kFirstChunkRows = 1000;
constexpr size_t kMaxChunkRows = 40000;
constexpr size_t kChunkBytes = 8 << 20;
constexpr size_t kWholeRowsPerStep = 10000;
constexpr size_t kMaxStreamedXids = 1 << 20;
constexpr Millis kIdlePause{100};
constexpr Millis kRetryPause{20};
constexpr Millis kGiveWayPause{2000};
constexpr Millis kVisibilityPatience{500};

// A transaction keeps its locks until after it has become visible.
constexpr const char* kWritersQuery = R"(
  with recursive members(oid) as (
    select $1::oid union all select inhrelid from pg_inherits join members on inhparent = members.oid)
  select array_agg(distinct virtualtransaction) from pg_locks
  where locktype = 'relation' and granted and relation in (select oid from members)
    and database = (select oid from pg_database where datname = current_database())
    and mode not in ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock', 'SIReadLock')
    and ($2::text[] is null or virtualtransaction = any($2::text[])))";

}  // namespace

bool Copier::is_due(Lsn lsn, base::Instant now) const {
  return writer_.has_replayed(lsn) && (now >= next_step_ || (job_ && lsn > job_->barrier));
}

Result<> Copier::step(Lsn lsn) {
  next_step_ = base::now() + kIdlePause;
  if (!job_) return start_next();
  const Table& table = *job_->table;
  if (job_->chunk->spoiled() || table.repairs != job_->repairs || !table.needs_copy()) {
    abandon(kRetryPause);
    return {};
  }
  if (lsn <= job_->barrier) return {};
  const std::string name = table.name.text();
  if (const Result<> written = write(lsn); !written) return base::within(written.error(), "cannot copy table {}", name);
  next_step_ = base::now();
  return {};
}

Result<> Copier::start_next() {
  bool any = false;
  for (auto& [name, table] : tables_.all()) {
    if (!table.needs_copy()) {
      table.streamed.reset();
      continue;
    }
    any = true;
    next_step_ = base::now() + kRetryPause;
    if (base::now() < gates_[&table].not_before) continue;
    const Result<bool> started = start(table);
    if (!started) return base::within(started.error(), "cannot copy table {}", name.text());
    if (*started) {
      next_step_ = base::now() + kIdlePause;
      return {};
    }
    gates_[&table].not_before = base::now() + kRetryPause;
  }
  if (!any) reader_.reset();
  return {};
}

Result<bool> Copier::writers_are_gone(Table& table) {
  Gate& gate = gates_[&table];
  const bool anew = !table.streamed || table.streamed->size() > kMaxStreamedXids || gate.repairs != table.repairs;
  if (!anew && gate.writers.empty()) return true;
  if (anew) table.streamed.emplace();
  gate.repairs = table.repairs;
  WT_ASSIGN(const Rows rows, control_.run(kWritersQuery, {std::to_string(table.facts->relation.oid),
                                                          anew ? std::nullopt : base::pg::Parameter(gate.writers)}));
  gate.writers = rows.text(0, 0);
  return gate.writers.empty();
}

Result<std::optional<Snapshot>> Copier::take_snapshot(Table& table) {
  if (!reader_) {
    WT_ASSIGN(auto connection, base::pg::Connection::open(options_.url, stop_));
    reader_.emplace(std::move(connection));
  }
  // A commit is decoded before it is visible, for as long as it waits for a synchronous standby. The stream stands
  // still in this loop, so that the transactions to wait for do not keep changing.
  for (const base::Instant deadline = base::now() + kVisibilityPatience; base::now() < deadline;) {
    WT_ASSIGN(auto begun, reader_->begin(*table.facts, options_));
    if (const auto* obstacle = std::get_if<TableReader::Obstacle>(&begun)) {
      if (*obstacle == TableReader::Obstacle::kChanged) tables_.distrust_survey();
      break;
    }
    Snapshot& snapshot = std::get<Snapshot>(begun);
    std::erase_if(*table.streamed, [&](Xid xid) { return snapshot.sees(xid); });
    if (table.streamed->empty()) return std::move(snapshot);
    WT_TRY(reader_->end());
  }
  return std::nullopt;
}

Result<bool> Copier::start(Table& table) {
  WT_ASSIGN(const bool clear, writers_are_gone(table));
  if (!clear) return false;
  WT_ASSIGN(std::optional<Snapshot> snapshot, take_snapshot(table));
  if (!snapshot) return false;

  const TableFacts& facts = *table.facts;
  const CopyProgress& copy = *table.progress.copy;
  Job job{
      .table = &table, .repairs = table.repairs, .chunk = std::make_unique<Chunk>(std::move(*snapshot), facts.schema)};
  if (std::exchange(sized_for_, &table) != &table) chunk_rows_ = kFirstChunkRows;
  // A keyed table's truncate goes out before its first snapshot. Written with a chunk, it would wipe out the rows that
  // were inserted into that chunk's range while it waited.
  const bool prepare =
      copy.announce || (table.schema() != nullptr && !schemas::keeps_rows(*table.schema(), facts.schema));
  if (facts.schema.keyless()) {
    job.task = copy.scan ? Task::kWhole : Task::kPrepare;
  } else if (!prepare && copy.scan) {
    job.task = Task::kRange;
    WT_TRY(read_rows(job, range_query(facts, copy.cursor, chunk_rows_)));
  } else if (!prepare && !copy.wanted.empty()) {
    job.task = Task::kWanted;
    job.wanted = copy.wanted;
    WT_TRY(read_rows(job, keys_query(facts, job.wanted)));
  }
  if (job.task != Task::kWhole) WT_TRY(reader_->end());

  // Every transaction that the snapshot sees has its commit record before this one's, and committing flushes them all.
  WT_ASSIGN(const Rows barrier, control_.run("select pg_logical_emit_message(true, 'waltide', '')"));
  job.barrier = schemas::parse_lsn(barrier.view(0, 0)).value_or(Lsn());
  table.chunk = job.chunk.get();
  job_ = std::move(job);
  return true;
}

Result<> Copier::read_rows(Job& job, const std::string& sql) {
  const schemas::TableSchema& schema = job.chunk->schema();
  WT_TRY(reader_->query(sql));
  size_t kept = 0;
  bool cut_short = false;
  KeyValues last(schema.key.size());
  for (;;) {
    WT_ASSIGN(const std::optional<Row> row, reader_->next_row(schema.columns.size()));
    if (!row) break;
    // Rows can be far larger than those that the limit was chosen by. The next range starts with what is dropped here.
    cut_short = job.task == Task::kRange && job.chunk->bytes() > 2 * kChunkBytes;
    if (cut_short) continue;
    job.chunk->add(*row);
    for (size_t i = 0; i < last.size(); ++i) last[i] = (*row)[schema.key[i]].text;
    ++kept;
  }
  if (cut_short || kept == chunk_rows_) job.cursor = std::move(last);
  if (kept > 0) chunk_rows_ = std::clamp<size_t>(kChunkBytes * kept / (job.chunk->bytes() + 1), 1, kMaxChunkRows);
  return {};
}

Result<> Copier::write(Lsn lsn) {
  Job& job = *job_;
  Table& table = *job.table;
  if (!job.writing) {
    WT_TRY(tables_.reshape(table, job.chunk->schema()));
    // The new shape can call for a repair of its own, which starts here if nothing has been read for the old one.
    if (table.repairs != job.repairs && (job.task == Task::kRange || job.task == Task::kWanted)) {
      abandon({});
      return {};
    }
    job.repairs = table.repairs;
  }
  if (job.task == Task::kWhole) return write_whole(lsn);

  CopyProgress& copy = *table.progress.copy;
  if (job.task == Task::kPrepare && std::exchange(copy.announce, false)) WT_TRY(announce(table, lsn));
  for (const Row row : job.chunk->rows()) {
    key_.clear();
    table.encoder->append_key(key_, row);
    // The last epoch may have written this part of the range already.
    if (job.task == Task::kRange && table.log->tail.copied_keys.erase(key_) > 0) continue;
    WT_TRY(write_row(table, row, lsn));
  }
  if (job.task == Task::kRange) {
    copy.scan = !job.cursor.empty();
    copy.cursor = std::move(job.cursor);
  }
  // A row may have moved to one of these keys since the snapshot, and then the key is still wanted.
  if (!job.chunk->met_key_change())
    std::erase_if(copy.wanted, [&](const KeyValues& key) { return job.wanted.contains(key); });
  finish();
  return {};
}

Result<> Copier::write_whole(Lsn lsn) {
  Job& job = *job_;
  Table& table = *job.table;
  const auto take_key = [&](Row row) {
    key_.clear();
    table.encoder->append_key(key_, row);
  };
  if (!std::exchange(job.writing, true)) {
    table.progress.copy = CopyProgress();
    WT_TRY(announce(table, lsn));
    WT_TRY(reader_->query(whole_query(*table.facts)));
  }
  tables_.mark_changed(table);
  for (size_t count = 0; count < kWholeRowsPerStep; ++count) {
    WT_ASSIGN(const std::optional<Row> row, reader_->next_row(table.schema()->columns.size()));
    if (!row) {
      WT_TRY(reader_->end());
      for (const Row gained : job.chunk->rows()) {
        take_key(gained);
        WT_TRY(write_row(table, gained, lsn));
      }
      table.progress.copy->scan = false;
      finish();
      return {};
    }
    take_key(*row);
    if (job.chunk->survives(key_)) WT_TRY(write_row(table, *row, lsn));
  }
  return {};
}

Result<> Copier::announce(Table& table, Lsn lsn) {
  table.log->tail.copied_keys.clear();
  if (!table.log->has_records) return {};
  return write_to_all_partitions(writer_, table,
                                 {.stamp = {.position = writer_.next_copy_position(lsn),
                                            .op = schemas::Op::kTruncate,
                                            .copying = true,
                                            .resync = true},
                                  .commit_ms = base::unix_ms()});
}

Result<> Copier::write_row(Table& table, Row row, Lsn lsn) {
  ++table.progress.copy->rows;
  const schemas::Event event{.stamp = {.position = writer_.next_copy_position(lsn),
                                       .op = schemas::Op::kRead,
                                       .copying = true,
                                       .resync = table.progress.copied_before},
                             .after = row,
                             .commit_ms = base::unix_ms()};
  return writer_.write(*table.log, base::kafka::partition_for(key_, table.log->partitions()), *table.encoder, event,
                       key_);
}

Result<> Copier::give_way() {
  if (!job_ || job_->task != Task::kWhole) return {};
  WT_ASSIGN(const Rows rows, control_.run("select from pg_locks where not granted and $1 = any(pg_blocking_pids(pid))",
                                          {std::to_string(reader_->backend_pid())}));
  if (rows.empty()) return {};
  base::log_info("source {}: the copy of table {} gives way to a statement that waits for it, and will start over",
                 options_.spec.name, job_->table->name.text());
  abandon(kGiveWayPause);
  return {};
}

void Copier::finish() {
  Table& table = *job_->table;
  table.chunk = nullptr;
  if (const CopyProgress& copy = *table.progress.copy; !copy.scan && copy.wanted.empty()) {
    if (copy.rows > 0)
      base::log_info("source {}: copied {} rows of {}", options_.spec.name, copy.rows, table.name.text());
    table.progress.copy.reset();
    table.progress.copied_before = true;
    table.streamed.reset();
    table.log->tail.copied_keys = {};
  }
  tables_.mark_changed(table);
  job_.reset();
}

void Copier::abandon(Millis pause) {
  // Only closing the connection ends a COPY that is under way.
  if (job_->task == Task::kWhole) reader_.reset();
  job_->table->chunk = nullptr;
  gates_[job_->table].not_before = base::now() + pause;
  next_step_ = base::now();
  job_.reset();
}

}  // namespace connectors::postgres
