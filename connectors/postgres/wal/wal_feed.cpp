#include "connectors/postgres/wal/wal_feed.h"

#include "base/logging/log.h"
#include "connectors/postgres/slot/slot.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Lsn;

constexpr base::Seconds kAskInterval{1};
constexpr std::chrono::minutes kPauseAfterRefusal{5};
constexpr base::Seconds kSlotTimeout{10};
constexpr base::Millis kSlotPoll{2};

/// The last free slot is left to others. A copy of a failover slot would not wait for the standbys as the slot does. No
/// WAL is released during a round, so a slot that is near its limit is streamed.
constexpr const char* kBacklogQuery = R"(
  select restart_lsn, pg_current_wal_flush_lsn() from pg_replication_slots
  where slot_name = $1 and restart_lsn is not null
    and (select count(*) from pg_replication_slots) + 1 < current_setting('max_replication_slots')::int
    and coalesce(safe_wal_size > pg_current_wal_flush_lsn() - confirmed_flush_lsn, true)
    and coalesce(current_setting('synchronized_standby_slots', true), '') = '')";

/// The slot once it is as `wanted`, or as it is after a while.
Result<SlotState> await_slot(base::pg::Connection& control, const std::string& name, const std::stop_token& stop,
                             const std::function<bool(const SlotState&)>& wanted) {
  for (const base::Instant deadline = base::now() + kSlotTimeout;;) {
    WT_ASSIGN(SlotState slot, read_slot(control, name));
    if (wanted(slot) || base::now() > deadline || !base::sleep_for(stop, kSlotPoll)) return slot;
  }
}

}  // namespace

Result<WalStream::Frame> WalFeed::read() {
  if (backlog_) {
    Result<WalStream::Frame> frame = backlog_->read();
    if (frame && frame->kind == WalStream::Frame::Kind::kKeepalive) last_span_end_ = frame->sent_lsn;
    if (!backlog_->has_ended()) return frame;
    WT_TRY(end_catch_up());
  }
  Result<WalStream::Frame> frame = stream_->read();
  if (frame) streamed_bytes_ += frame->message.size();
  return frame;
}

Result<> WalFeed::wait(base::Millis timeout, int also) {
  if (!backlog_) return stream_->wait(timeout, also);
  backlog_->wait(timeout, also);
  return {};
}

Result<bool> WalFeed::is_far_behind(Lsn reached, base::Instant now) {
  // WAL that yields few messages is no faster through SQL, since the stream must pass over it afterwards.
  const uint64_t threshold = options_.spec.catch_up_bytes;
  if (backlog_ || threshold == 0 || streamed_bytes_ <= threshold / 64 || now < ask_after_) return false;
  // Behind a pooler, a temporary slot would outlast our connection.
  if (control_.is_pooled() || stream_->is_binary()) return false;
  streamed_bytes_ = 0;
  ask_after_ = now + kAskInterval;
  WT_ASSIGN(const base::pg::Rows rows, control_.run(kBacklogQuery, {options_.slot}));
  if (rows.empty()) return false;
  const auto lsn = [&](int column) { return schemas::parse_lsn(rows.view(0, column)).value_or(Lsn()); };
  return is_worth_leaving_stream({lsn(0), reached, lsn(1)}, threshold);
}

Result<> WalFeed::catch_up(Lsn durable) {
  WT_TRY(confirm(durable, durable));
  WT_TRY(await_slot(control_, options_.slot, stop_, [&](const SlotState& slot) { return slot.confirmed >= durable; }));
  last_span_end_.reset();
  backlog_.emplace(options_, control_.url(), durable);
  return {};
}

Result<> WalFeed::end_catch_up() {
  if (const std::optional<base::Error>& refusal = backlog_->refusal()) {
    base::log_warn("source {}: streaming its backlog, which is slower than reading it through SQL, because: {}",
                   options_.spec.name, refusal->message);
    ask_after_ = base::now() + kPauseAfterRefusal;
  }
  backlog_.reset();
  if (!last_span_end_) return {};
  base::log_info("source {}: read its backlog through SQL up to {}", options_.spec.name,
                 schemas::lsn_text(*last_span_end_));
  return stream_anew();
}

Result<> WalFeed::stream_anew() {
  const int old_pid = stream_->backend_pid();
  stream_.reset();
  WT_ASSIGN(stream_, WalStream::connect(control_.url(), options_, stop_));
  WT_TRY(await_slot(control_, options_.slot, stop_, [&](const SlotState& slot) { return slot.active_pid != old_pid; }));
  if (const Result<> started = stream_->start(options_, *last_span_end_); !started) {
    return base::transient("{}", started.error().message);
  }
  // The slot was briefly not held by us. If someone advanced it meanwhile, the server would silently start later.
  WT_ASSIGN(const SlotState slot, read_slot(control_, options_.slot));
  if (slot.active_pid == 0 || slot.confirmed > *last_span_end_) {
    return base::transient("slot {} changed while its backlog was read", options_.slot);
  }
  return {};
}

}  // namespace connectors::postgres
