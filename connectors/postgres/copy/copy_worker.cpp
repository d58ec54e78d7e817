#include "connectors/postgres/copy/copy_worker.h"

#include <algorithm>

#include "base/tasks/worker.h"

namespace connectors::postgres {
namespace {

using base::Result;
using Task = CopyRequest::Task;

constexpr base::Millis kVisibilityTimeout{500};
constexpr base::Millis kVisibilityPause{2};
constexpr uint64_t kMaxSurplusBytes = 32 << 20;

}  // namespace

void CopyWorker::start(CopyRequest request) {
  result_ = decltype(result_)::start([this, request = std::move(request)]() mutable { return execute(request); });
}

std::optional<Result<CopyResult>> CopyWorker::collect() {
  if (!is_reading() || !result_.is_ready()) return std::nullopt;
  return result_.take();
}

void CopyWorker::cancel() {
  stop_.request_stop();
  if (is_reading()) std::ignore = result_.take();
  reader_.reset();
  stop_ = {};
}

Result<> CopyWorker::take_snapshot(const CopyRequest& request, CopyResult& result) {
  if (!reader_) {
    WT_ASSIGN(reader_, database_.open_reader(stop_.get_token()));
    backend_pid_ = reader_->backend_pid();
  }
  // A commit is decoded before it is visible, for as long as it waits for a synchronous standby.
  const base::Instant deadline = base::now() + kVisibilityTimeout;
  do {
    WT_ASSIGN(auto begun, reader_->begin(request.facts));
    if (const auto* obstacle = std::get_if<TableReader::Obstacle>(&begun)) {
      result.obstacle = *obstacle;
      return {};
    }
    result.snapshot = std::get<Snapshot>(std::move(begun));
    if (std::ranges::all_of(request.must_see, [&](Xid xid) { return result.snapshot.sees(xid); })) return {};
    WT_TRY(reader_->end());
  } while (base::now() < deadline && base::sleep_for(stop_.get_token(), kVisibilityPause));
  result.obstacle = TableReader::Obstacle::kLocked;
  return {};
}

Result<> CopyWorker::read_rows(const CopyRequest& request, CopyResult& result) {
  const schemas::TableSchema& schema = request.facts.schema;
  WT_ASSIGN(Projection projection, Projection::plan(schema, request.facts.rules));
  const uint64_t max_bytes = request.task == Task::kWanted ? UINT64_MAX / 2 : request.limit.bytes;
  result.cursor.resize(schema.key.size());
  for (uint64_t kept_bytes = 0;;) {
    if (schema.keyless() && (result.load.rows >= request.limit.rows || result.load.bytes >= max_bytes)) {
      result.more = true;
      return {};
    }
    WT_ASSIGN(const std::optional<schemas::Row> row, reader_->next_row(schema.columns.size()));
    if (!row) break;
    ++result.load.rows;
    for (const schemas::Cell& cell : *row) result.load.bytes += cell.text.size() + 1;
    // Rows can be far larger than those that the limit was chosen by. The next range starts with what is dropped here.
    result.more = kept_bytes > 2 * max_bytes;
    if (result.more && result.load.bytes - kept_bytes > kMaxSurplusBytes) {
      reader_.reset();
      return {};
    }
    if (result.more) continue;
    kept_bytes = result.load.bytes;
    result.block.add(projection.changes_nothing() ? *row : projection.apply(*row));
    for (size_t i = 0; i < schema.key.size(); ++i) result.cursor[i] = (*row)[schema.key[i]].text;
  }
  result.more = result.more || (request.task == Task::kRange && result.load.rows == request.limit.rows);
  return reader_->end();
}

Result<CopyResult> CopyWorker::execute(CopyRequest& request) {
  CopyResult result;
  if (request.task != Task::kMore) WT_TRY(take_snapshot(request, result));
  if (result.obstacle) return result;
  if (request.max_parts > 0) {
    WT_ASSIGN(result.plan, reader_->plan(request.facts, request.range.after, request.max_parts));
    if (!result.plan.splits.empty()) request.range.through = result.plan.splits.front();
  }
  switch (request.task) {
    case Task::kPrepare:
      WT_TRY(reader_->end());
      return result;
    case Task::kRange:
      WT_TRY(reader_->query_range(request.facts, request.range, request.only, request.limit.rows));
      break;
    case Task::kWanted:
      WT_TRY(reader_->query_keys(request.facts, request.wanted));
      break;
    case Task::kWhole:
      WT_TRY(reader_->query_all(request.facts));
      break;
    case Task::kMore:
      break;
  }
  WT_TRY(read_rows(request, result));
  return result;
}

}  // namespace connectors::postgres
