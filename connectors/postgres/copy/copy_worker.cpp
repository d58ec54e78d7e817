#include "connectors/postgres/copy/copy_worker.h"

#include <algorithm>

#include "base/tasks/worker.h"

namespace connectors::postgres {
namespace {

using base::Result;
using Task = CopyOrder::Task;

constexpr base::Millis kVisibilityPatience{500};
constexpr base::Millis kVisibilityPause{2};
constexpr uint64_t kMostSurplusBytes = 32 << 20;

}  // namespace

void CopyWorker::start(CopyOrder order) {
  yield_ = std::async(std::launch::async, [this, order = std::move(order)]() mutable { return carry_out(order); });
}

std::optional<Result<CopyYield>> CopyWorker::collect() {
  if (!is_reading() || yield_.wait_for(base::Millis(0)) != std::future_status::ready) return std::nullopt;
  return yield_.get();
}

void CopyWorker::cancel() {
  stop_.request_stop();
  if (is_reading()) std::ignore = yield_.get();
  reader_.reset();
  stop_ = {};
}

Result<> CopyWorker::take_snapshot(const CopyOrder& order, CopyYield& yield) {
  if (!reader_) {
    WT_ASSIGN(auto connection, base::pg::Connection::open(url_, stop_.get_token()));
    backend_pid_ = connection.backend_pid();
    reader_.emplace(std::move(connection));
  }
  // A commit is decoded before it is visible, for as long as it waits for a synchronous standby.
  const base::Instant deadline = base::now() + kVisibilityPatience;
  do {
    WT_ASSIGN(auto begun, reader_->begin(order.facts, options_));
    if (const auto* obstacle = std::get_if<TableReader::Obstacle>(&begun)) {
      yield.obstacle = *obstacle;
      return {};
    }
    yield.snapshot = std::get<Snapshot>(std::move(begun));
    if (std::ranges::all_of(order.must_see, [&](Xid xid) { return yield.snapshot.sees(xid); })) return {};
    WT_TRY(reader_->end());
  } while (base::now() < deadline && base::sleep_for(stop_.get_token(), kVisibilityPause));
  yield.obstacle = TableReader::Obstacle::kLocked;
  return {};
}

Result<> CopyWorker::read_rows(const CopyOrder& order, CopyYield& yield) {
  const schemas::TableSchema& schema = order.facts.schema;
  WT_ASSIGN(Projection projection, Projection::plan(schema, order.facts.rules));
  const uint64_t most_bytes = order.task == Task::kWanted ? UINT64_MAX / 2 : order.limit.bytes;
  yield.cursor.resize(schema.key.size());
  for (uint64_t kept_bytes = 0;;) {
    if (schema.keyless() && (yield.load.rows >= order.limit.rows || yield.load.bytes >= most_bytes)) {
      yield.more = true;
      return {};
    }
    WT_ASSIGN(const std::optional<schemas::Row> row, reader_->next_row(schema.columns.size()));
    if (!row) break;
    ++yield.load.rows;
    for (const schemas::Cell& cell : *row) yield.load.bytes += cell.text.size() + 1;
    // Rows can be far larger than those that the limit was chosen by. The next range starts with what is dropped here.
    yield.more = kept_bytes > 2 * most_bytes;
    if (yield.more && yield.load.bytes - kept_bytes > kMostSurplusBytes) {
      reader_.reset();
      return {};
    }
    if (yield.more) continue;
    kept_bytes = yield.load.bytes;
    yield.block.add(projection.changes_nothing() ? *row : projection.apply(*row));
    for (size_t i = 0; i < schema.key.size(); ++i) yield.cursor[i] = (*row)[schema.key[i]].text;
  }
  yield.more = yield.more || (order.task == Task::kRange && yield.load.rows == order.limit.rows);
  return reader_->end();
}

Result<CopyYield> CopyWorker::carry_out(CopyOrder& order) {
  CopyYield yield;
  if (order.task != Task::kMore) WT_TRY(take_snapshot(order, yield));
  if (yield.obstacle) return yield;
  if (order.most_parts > 0) {
    WT_ASSIGN(yield.plan, reader_->plan(order.facts, order.range.after, order.most_parts));
    if (!yield.plan.splits.empty()) order.range.through = yield.plan.splits.front();
  }
  switch (order.task) {
    case Task::kPrepare:
      WT_TRY(reader_->end());
      return yield;
    case Task::kRange:
      WT_TRY(reader_->query(range_query(order.facts, order.range, order.limit.rows)));
      break;
    case Task::kWanted:
      WT_TRY(reader_->query(keys_query(order.facts, order.wanted)));
      break;
    case Task::kWhole:
      WT_TRY(reader_->query(whole_query(order.facts)));
      break;
    case Task::kMore:
      break;
  }
  WT_TRY(read_rows(order, yield));
  return yield;
}

}  // namespace connectors::postgres
