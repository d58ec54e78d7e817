#include "connectors/postgres/capture.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/tasks/pacing.h"
#include "base/tasks/worker.h"
#include "connectors/postgres/tables/catalog_scan_request.h"

namespace connectors::postgres {
namespace {

using base::Millis;
using base::Result;

constexpr size_t kMessagesPerRead = 1024;
constexpr size_t kLargeMessageBytes = 1 << 20;
/// The interval between marks while the stream is busy. When it goes quiet, a mark is written at once, unless one has
/// just been written. A mark for each of a run of small transactions would use up the syncs that a disk allows.
constexpr Millis kBusyMarkInterval{20};
constexpr Millis kLeastMarkInterval{5};
/// Nobody waits for any one event of a backlog, and each mark and each batch costs a sync.
constexpr Millis kBacklogMarkInterval{100};
constexpr Millis kBacklogSendInterval{20};
/// A mark that only moves the slot past other tables' WAL can wait.
constexpr Millis kEmptyMarkInterval{2000};
constexpr Millis kConfirmInterval{100};
constexpr Millis kHeartbeatInterval{2000};
constexpr Millis kLookInterval{1000};
constexpr Millis kProbeInterval{5000};
constexpr Millis kPositionInterval{250};
constexpr Millis kReportInterval{100};
constexpr Millis kLongestWait{200};
constexpr Millis kSyncWait{1};
constexpr Millis kWindDownLimit{2000};
constexpr std::chrono::minutes kTrimInterval{10};

/// The server makes a system call for each message, and a reader that is woken by each makes that several times as
/// expensive. So while messages come at more than this rate, an empty socket is left to fill for a moment.
constexpr size_t kBurstMessages = 100;
constexpr Millis kBurstWindow{10};
constexpr Millis kBurstPause{1};

}  // namespace

Capture::Capture(const Options& options, SourceDatabase& database, WalSource& stream, LogWriter& writer,
                 TableSet& tables, RowStore* store, base::StatusBoard& board, StreamPosition stream_position,
                 const std::stop_token& stop)
    : database_(database),
      stream_(stream),
      writer_(writer),
      tables_(tables),
      store_(store),
      board_(board),
      stop_(stop),
      stream_position_(stream_position),
      store_access_(store, writer.schemas()),
      router_(options, database, tables, store_access_),
      copier_(options, database, tables, writer, store_access_),
      old_rows_(options, database, tables, writer, stop),
      routed_(options.spec, writer),
      changes_(stream_position_, router_, tables, copier_, store_access_, old_rows_, writer, routed_),
      reporter_(options, tables, copier_, writer, store, lag_, board),
      probed_at_(base::now()),
      trimmed_at_(base::now()) {}

Result<> Capture::mark_now() {
  WT_TRY(seal());
  while (writer_.durable_spans() < writer_.sealed_spans()) WT_TRY(pump(kSyncWait));
  return {};
}

Result<> Capture::run(const std::function<Result<bool>()>& may_go_on) {
  while (!stop_.stop_requested()) {
    if (stream_position_.is_at_rest()) WT_TRY(old_rows_.step(stream_position_.reached(), base::now()));
    const bool held = stream_position_.is_at_rest() && copier_.holds_stream();
    WT_ASSIGN(bool idle, held ? Result<bool>(true) : read_stream());
    now_ = base::now();
    if (stream_position_.is_at_rest()) {
      WT_TRY(tables_.resolve_rewrites(stream_position_.reached()));
      WT_TRY(tables_.find_unpublished_changes(stream_position_.reached(), now_));
      const uint64_t copied = copier_.rows_written();
      if (copier_.is_due(stream_position_.reached(), now_)) WT_TRY(copier_.step(stream_position_.reached()));
      const bool copies = copier_.rows_written() != copied;
      WT_TRY(seal_if_due(copies || (idle && now_ - sealed_at_ >= kLeastMarkInterval)));
      idle = idle && !copies;
      WT_TRY(catch_up_if_due());
    }
    if (idle || !stream_.is_catching_up() || now_ - pumped_at_ >= kBacklogSendInterval) {
      pumped_at_ = now_;
      WT_TRY(pump());
    }
    WT_TRY(confirm_if_due());
    if (now_ - looked_at_ >= kLookInterval) WT_TRY(run_periodic_checks());
    if (now_ - reported_at_ >= kReportInterval) {
      reported_at_ = now_;
      WT_ASSIGN(const bool elected, may_go_on());
      if (!elected) return {};
      WT_TRY(tables_.take_requests());
      WT_TRY(copier_.poll_workers());
      reporter_.report_routing(routed_.take_trouble());
      if (!stream_position_.is_retracing())
        reporter_.report(std::chrono::floor<Millis>(now_ - asked_at_.value_or(now_)), stream_position_);
    }
    if (idle && !stop_.stop_requested()) WT_TRY(wait_for_work());
  }
  // An error can occur in the middle of a step, so only a loop that ended normally may seal what it wrote.
  wind_down();
  return {};
}

Result<bool> Capture::read_stream() {
  for (size_t count = 0; count < kMessagesPerRead; ++count, ++burst_messages_) {
    WT_ASSIGN(const WalStream::Frame frame, stream_.read());
    if (frame.kind == WalStream::Frame::Kind::kNone) return true;
    heard_at_ = now_;
    asked_at_.reset();
    if (frame.kind == WalStream::Frame::Kind::kMessage) {
      if (requests_catalog_scan(frame.message)) WT_TRY(tables_.rescan_catalog());
      WT_TRY(changes_.take(frame.message, frame.sent_lsn));
    } else {
      WT_TRY(stream_position_.keepalive(frame.sent_lsn));
      server_waits_ = server_waits_ || frame.wants_reply;
    }
    if (stream_position_.transaction() && !stream_position_.is_retracing())
      lag_.read(stream_position_.transaction()->commit_ms);
    if (frame.message.size() > kLargeMessageBytes) break;
    if (!stream_position_.is_at_rest()) continue;
    if (!writer_.has_unsealed()) lag_.skip();
    const bool mark_due = is_mark_overdue() && has_news();
    if (mark_due || copier_.is_due(stream_position_.reached(), now_) || copier_.holds_stream()) break;
  }
  return false;
}

Result<> Capture::catch_up_if_due() {
  if (!writer_.has_replayed(stream_position_.reached()) || copier_.holds_stream()) return {};
  WT_ASSIGN(const bool behind, stream_.is_far_behind(stream_position_.reached(), now_));
  if (!behind) return {};
  WT_TRY(mark_now());
  return stream_.catch_up(writer_.durable_lsn());
}

Result<> Capture::wait_for_work() {
  const bool busy = burst_messages_ >= kBurstMessages && !stream_.is_catching_up();
  if (now_ - burst_began_ >= kBurstWindow) {
    burst_began_ = now_;
    burst_messages_ = 0;
  }
  if (busy || (stream_position_.is_at_rest() && copier_.holds_stream())) {
    base::sleep_for(stop_, kBurstPause);
    return {};
  }
  const bool copier_counts = stream_position_.is_at_rest() && writer_.has_replayed(stream_position_.reached());
  base::Instant until = now_ + (store_ != nullptr && store_->is_syncing() ? kSyncWait : kLongestWait);
  if (copier_counts) until = std::min(until, copier_.next_step());
  if (stream_position_.is_at_rest() && has_news()) until = std::min(until, sealed_at_ + kLeastMarkInterval);
  return stream_.wait(std::max(std::chrono::ceil<Millis>(until - now_), Millis(0)), writer_.wake_descriptor());
}

bool Capture::is_mark_overdue() const {
  return now_ - sealed_at_ >= (stream_.is_catching_up() ? kBacklogMarkInterval : kBusyMarkInterval);
}

bool Capture::has_news() const {
  return writer_.has_replayed(stream_position_.reached()) &&
         (writer_.has_unsealed() || tables_.any_changed() || writer_.sealed_spans() == 0);
}

Result<> Capture::seal_if_due(bool at_once) {
  const schemas::Lsn reached = stream_position_.reached();
  const bool news_due = has_news() && (at_once || is_mark_overdue());
  const bool slot_due = writer_.has_replayed(reached) && reached > sealed_lsn_ &&
                        (server_waits_ || now_ - sealed_at_ >= kEmptyMarkInterval);
  return news_due || slot_due ? seal() : Result<>();
}

Result<> Capture::seal() {
  sealed_at_ = now_;
  sealed_lsn_ = stream_position_.reached();
  base::Json source_state = base::Json::object(
      {{"witness", stream_position_.last_transaction().to_json()}, {"horizon", tables_.xmin_horizon()}});
  tables_.stage_changes();
  if (store_ != nullptr) {
    WT_ASSIGN(base::Json receipt,
              store_->seal(writer_.position(sealed_lsn_, 0), {writer_.durable_mark(), writer_.durable_lsn()}));
    source_state.set("store", std::move(receipt));
  }
  writer_.seal(sealed_lsn_, std::move(source_state));
  lag_.seal(writer_.sealed_spans(), base::now());
  return {};
}

Result<> Capture::pump(Millis timeout) {
  if (store_ == nullptr) return writer_.pump(timeout);
  WT_ASSIGN(const uint64_t synced, store_->sync());
  WT_TRY(writer_.pump(timeout, synced));
  store_->set_durable(writer_.position(writer_.durable_lsn(), 0));
  return {};
}

bool Capture::needs_position() const {
  if (asked_at_ || copier_.holds_stream()) return false;
  const std::optional<base::Instant> unread = lag_.unread_since();
  const bool is_in_doubt = unread && now_ - *unread >= kPositionInterval && !stream_.is_catching_up();
  return now_ - heard_at_ >= (is_in_doubt ? kPositionInterval : kProbeInterval);
}

Result<> Capture::confirm_if_due() {
  const schemas::Lsn durable = writer_.durable_lsn();
  const bool moved = durable > confirmed_lsn_;
  const bool answers = server_waits_ && durable == stream_position_.reached();
  const bool has_cause = moved || server_waits_ || (lag_.unread_since() && needs_position());
  if (!answers && now_ - confirmed_at_ < (has_cause ? kConfirmInterval : kHeartbeatInterval)) return {};
  server_waits_ = false;
  confirmed_at_ = now_;
  if (stream_position_.is_retracing()) return stream_.ask_position();
  if (needs_position()) {
    asked_at_ = now_;
    WT_TRY(stream_.ask_position());
  }
  confirmed_lsn_ = durable;
  return stream_.confirm(stream_position_.reached(), durable);
}

Result<> Capture::run_periodic_checks() {
  WT_TRY(tables_.watch_catalog());
  // After a slow scan, such as one that waited for a lock, the next is postponed by as long, so that the stream gets
  // its share of time.
  const base::Instant scanned = base::now();
  looked_at_ = scanned + (scanned - now_);
  WT_TRY(reporter_.measure(database_));
  if (now_ - released_at_ >= base::paced(kLookInterval, tables_.all().size()) - kLookInterval) {
    released_at_ = now_;
    WT_TRY(release_rows());
  }
  if (now_ - probed_at_ >= kProbeInterval) {
    probed_at_ = now_;
    WT_TRY(database_.check_not_shutting_down());
  }
  if (now_ - trimmed_at_ < kTrimInterval) return {};
  trimmed_at_ = now_;
  if (const Result<> trimmed = writer_.trim_marks(); !trimmed)
    base::log_warn("{}: {}", board_.label(), trimmed.error().text());
  return {};
}

Result<> Capture::release_rows() {
  if (store_ == nullptr || (sealed_floors_ && writer_.durable_spans() < sealed_floors_->spans)) return {};
  WT_ASSIGN(const bool has_purged, store_->has_purged());
  if (!has_purged) return {};
  const PurgeCounts purged = std::exchange(purging_, {});
  PurgeCounts purges;
  std::vector<RowStore::TableId> due;
  for (auto& [name, table] : tables_.all()) {
    RowStoreState& row_store = table.progress.row_store;
    if (table.log == nullptr || (!row_store.purge && !store_->unpurged().contains(table.store_id))) continue;
    const auto is_covered_by = [&, id = table.store_id](const PurgeCounts& counts) {
      return counts.contains(id) && counts.at(id) == row_store.purges;
    };
    purges[table.store_id] = row_store.purges;
    if (is_covered_by(purged)) {
      row_store.purge = false;
      store_->set_unpurged(table.store_id, false);
      tables_.mark_changed(table);
    } else if (sealed_floors_ && is_covered_by(sealed_floors_->purges)) {
      purging_[due.emplace_back(table.store_id)] = row_store.purges;
    }
  }
  if (sealed_floors_) store_->release(std::move(sealed_floors_->floors));
  if (!due.empty()) store_->start_purge(std::move(due));
  // Whatever is not sealed yet will be in the next span.
  sealed_floors_ = {writer_.sealed_spans() + (tables_.any_changed() ? 1 : 0), tables_.floors(), std::move(purges)};
  return {};
}

void Capture::wind_down() {
  now_ = base::now();
  if (stream_position_.is_retracing() || (stream_position_.is_at_rest() && !seal_if_due(true))) return;
  const base::Instant deadline = now_ + kWindDownLimit;
  for (Millis wait{0}; writer_.durable_spans() < writer_.sealed_spans() && base::now() < deadline; wait = Millis(10)) {
    if (!pump(wait)) return;
  }
  std::ignore = stream_.confirm(stream_position_.reached(), writer_.durable_lsn());
}

}  // namespace connectors::postgres
