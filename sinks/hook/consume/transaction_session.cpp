#include "sinks/hook/consume/transaction_session.h"

#include <ranges>

#include "base/logging/log.h"
#include "sinks/hook/consume/group_timing.h"
#include "sinks/hook/render/notices.h"

namespace sinks::hook {
namespace {

using base::Instant;
using base::Result;
using stream::TopicPartition;

/// It reads on while the requests that wait take less than this, and the same for dead letters that are retried.
constexpr size_t kMaxWaitingBytes = 32 << 20;
constexpr int kRetriesPerTurn = 16;
constexpr size_t kRetryPrefetchBytes = 1 << 20;
constexpr base::Millis kLongestTurn{1000};

}  // namespace

TransactionSession::TransactionSession(Session::Context context, std::unique_ptr<base::HttpRequests> http,
                                       base::Task::Context task)
    : context_(std::move(context)),
      task_(std::move(task)),
      retries_{retry_topic(context_.catalog.spec()), 0},
      bookmark_(Bookmarks(context_.catalog.control(), context_.catalog.spec()).latest()),
      report_(context_.catalog.spec().full_name(), context_.options, context_.target, context_.delivery_queue,
              context_.meter, context_.board),
      backup_(context_.catalog),
      sender_(
          context_.delivery_queue, context_.target, std::move(http),
          DeadLetters(context_.catalog.client(), context_.catalog.spec(), context_.target.secrets()),
          [this](const Delivery& delivery, bool accepted) { finished(delivery, accepted); },
          [this](std::chrono::microseconds elapsed, bool has_failed) { report_.replied(elapsed, has_failed); }) {}

void TransactionSession::close() {
  release(false);
  report_.clear();
}

Result<std::optional<base::Wait>> TransactionSession::turn() {
  Catalog& catalog = context_.catalog;
  if (!lease_.has_member()) {
    WT_TRY(lease_.join(catalog.client(), catalog.spec(), context_.instance_suffix, task_.wake,
                       [this](bool lost) { release(lost); }));
  }
  WT_ASSIGN(const stream::Commits accepted, lease_.poll(base::now()));
  backup_.take(accepted);
  if (release_error_) return base::Failure(*release_error_);
  if (lease_.is_held() && !reader_) WT_TRY(acquire());
  const size_t held_before = ledger_.held_bytes();
  // Lookups block, and a reply that waited for them would count as a timeout.
  const auto awaits_reply = [&] {
    return !context_.options.lookups.empty() && context_.delivery_queue.oldest_request();
  };
  const bool puts_off_reading = awaits_reply();
  WT_ASSIGN(const bool has_more, puts_off_reading ? false : read(base::now()));
  // A gap's control record is durable before the events that follow it, but may not have reached us before them.
  if (ledger_.held_bytes() > held_before && context_.options.stop_on_gap) WT_TRY(catalog.control().catch_up());
  WT_ASSIGN(const bool goes_on, follow_catalog());
  const Instant now = base::now();
  const bool was_paused = now - std::exchange(last_turn_, now) > kProcessPauseThreshold;
  if (!goes_on || (was_paused && !confirm_lease())) return std::nullopt;

  const size_t held = ledger_.held_bytes() + retry_bytes_;
  WT_TRY(sender_.advance());
  WT_ASSIGN(const Instant commit_due, commit(base::now()));
  report_.update(now, lease_.is_settled(), error(now));
  if (reader_) backup_.save(now, false);
  const bool may_have_room = held >= kMaxWaitingBytes && ledger_.held_bytes() + retry_bytes_ < held;
  if (has_more || may_have_room || (puts_off_reading && !awaits_reply())) return base::Wait{now};
  return sender_.next_wait(std::min({commit_due, now + kLongestTurn, next_read_ > now ? next_read_ : Instant::max()}));
}

Result<> TransactionSession::acquire() {
  Catalog& catalog = context_.catalog;
  reader_.emplace(TransactionReader::Context{
      .options = context_.options,
      .target = context_.target,
      .catalog = catalog,
      .is_due = [this](const TopicPartition& partition,
                       const RecordLocation& location) { return ledger_.is_due(partition, location); },
      .on_ready = task_.wake,
      .stop = task_.stop});
  WT_TRY(reader_->spans().open());
  stream::Offsets next = partitions_of(catalog.topics());
  const auto keys = std::views::keys(next);
  const std::vector<TopicPartition> partitions(keys.begin(), keys.end());
  WT_ASSIGN(stream::Commits commits, lease_.committed(partitions));
  WT_TRY(backup_.reset_outdated(partitions, commits));
  const Bookmarks bookmarks(catalog.control(), catalog.spec());
  ProgressByPartition progress_by_partition;
  for (auto& [partition, offset] : next) {
    WT_ASSIGN(progress_by_partition[partition], bookmarks.progress(partition, commits, catalog.topics()));
    offset = progress_by_partition[partition].next();
  }
  next.erase(retries_);
  WT_ASSIGN(const stream::Offsets first_whole, reader_->spans().seek(next));
  WT_TRY(skip_gaps(catalog, progress_by_partition, first_whole));
  for (auto& [partition, progress] : progress_by_partition) ledger_.add_partition(partition, std::move(progress));
  last_turn_ = base::now();
  return follow_tables();
}

void TransactionSession::release(bool lost) {
  if (!reader_) return;
  const Result<> withdrawn = sender_.withdraw(task_.stop);
  Result<stream::Commits> commits = prepare_commit();
  if (!withdrawn || !commits) release_error_ = withdrawn ? commits.error() : withdrawn.error();
  if (commits && !lost) commits = lease_.commit(*std::move(commits));
  if (!commits) base::log_warn("{}, so the latest transactions may be sent again", commits.error().message);
  if (commits && !lost) {
    backup_.take(*commits);
    backup_.save(base::now(), true);
  }
  reader_.reset();
  ledger_ = {};
  retry_reader_.reset();
  next_retry_ = {};
  retry_events_.clear();
  retry_bytes_ = 0;
  lookup_error_.reset();
  mismatch_.reset();
}

Result<bool> TransactionSession::follow_catalog() {
  Catalog& catalog = context_.catalog;
  WT_TRY(catalog.refresh());
  if (std::exchange(control_end_, catalog.control().end()) != catalog.control().end()) {
    if (context_.review_gaps() || Bookmarks(catalog.control(), catalog.spec()).latest() != bookmark_) return false;
  }
  if (!reader_ || revision_ == catalog.revision()) return true;
  // The event at which it has halted may fit now.
  if (reader_->halt()) return false;
  WT_TRY(follow_tables());
  return true;
}

Result<> TransactionSession::follow_tables() {
  Catalog& catalog = context_.catalog;
  revision_ = catalog.revision();
  const Bookmarks bookmarks(catalog.control(), catalog.spec());
  for (const TopicPartition& partition : std::views::keys(partitions_of(catalog.topics()))) {
    if (ledger_.has_partition(partition)) continue;
    WT_ASSIGN(Progress progress, bookmarks.progress(partition, {}, catalog.topics()));
    ledger_.add_partition(partition, std::move(progress));
  }
  if (!retry_reader_ && ledger_.has_partition(retries_)) {
    WT_ASSIGN(retry_reader_,
              catalog.client().read({{retries_, ledger_.change(retries_).next()}},
                                    {.prefetch_bytes = kRetryPrefetchBytes, .follows = true, .on_ready = task_.wake}));
  }
  const bool was_stuck = std::exchange(mismatch_, reader_->plans().mismatch()).has_value();
  if (was_stuck && !mismatch_) task_.wake();
  std::vector<std::string> notices = rename_notices(context_.options, catalog);
  std::ranges::move(reader_->plans().notices(), std::back_inserter(notices));
  context_.board.update_details<HookStatus>([&](HookStatus& status) { status.notices = std::move(notices); });
  return {};
}

Result<bool> TransactionSession::read(Instant now) {
  // Events that no table can match would be passed over in silence.
  if (!reader_ || mismatch_ || now < next_read_) return false;
  lookup_error_.reset();
  WT_ASSIGN(const bool has_transactions, read_transactions());
  WT_ASSIGN(const bool has_retries, lookup_error_ ? false : read_retries());
  if (!lookup_error_) lookup_backoff_ = {};
  if (lookup_error_) next_read_ = base::now() + lookup_backoff_.after(*lookup_error_, now);
  return !lookup_error_ && (has_transactions || has_retries);
}

Result<bool> TransactionSession::read_transactions() {
  if (ledger_.held_bytes() >= kMaxWaitingBytes) return false;
  WT_ASSIGN(std::vector<TransactionReader::Step> steps, reader_->read());
  for (auto& [delivery, events, finished] : steps) {
    // They all have the same partition and key, so they go one after another.
    if (delivery) ledger_.add_request(delivery->bytes(), events);
    if (delivery) context_.delivery_queue.add(*std::move(delivery));
    ledger_.add_records(finished);
  }
  lookup_error_ = reader_->lookup_error();
  return !reader_->is_idle() && !reader_->halt();
}

Result<bool> TransactionSession::read_retries() {
  for (int count = 0; count < kRetriesPerTurn; ++count) {
    if (!retry_reader_ || retry_bytes_ >= kMaxWaitingBytes) return false;
    if (!next_retry_) {
      WT_ASSIGN(next_retry_, retry_reader_->next({}));
    }
    if (!next_retry_) return false;
    const RecordLocation location{.offset = next_retry_.offset(), .ms = next_retry_.timestamp_ms()};
    if (ledger_.is_due(retries_, location)) {
      Result<Delivery> delivery = render_retry(next_retry_);
      if (!delivery) lookup_error_ = delivery.error();
      if (!delivery) return false;
      delivery->partition = retries_;
      delivery->offset = location.offset;
      retry_bytes_ += delivery->bytes();
      ledger_.change(retries_).hold(location, delivery->bytes());
      context_.delivery_queue.add(*std::move(delivery));
    } else {
      ledger_.change(retries_).pass(location);
    }
    next_retry_ = {};
  }
  return true;
}

Result<Delivery> TransactionSession::render_retry(const stream::Message& record) {
  WT_ASSIGN(const base::Json letter, parse_dead_letter(record));
  if (!letter.has("transaction")) {
    const std::string& id = letter["id"].text();
    return Delivery{
        .key = id,
        .id = id,
        .render_error = base::fail("dead letter {} holds a single event, but the sink sends transactions", id)
                            .fix("remove `per: transaction` and retry it, or drop it and replay its time")
                            .error(),
        .event = event_in(letter, record.key())};
  }
  WT_ASSIGN(Delivery delivery, reader_->render_again(part_in(letter, record.key())));
  // The parts of one transaction stay in order, and one that still fails holds back no other.
  delivery.key = letter["transaction"]["id"].text();
  retry_events_[record.offset()] = letter["transaction"]["changes"].items().size();
  return delivery;
}

void TransactionSession::finished(const Delivery& delivery, bool accepted) {
  size_t events = 0;
  if (delivery.partition == retries_) {
    ledger_.change(retries_).finish(delivery.offset);
    retry_bytes_ -= delivery.bytes();
    if (const auto entry = retry_events_.extract(delivery.offset)) events = entry.mapped();
  } else {
    events = ledger_.finish_request();
  }
  if (accepted) report_.accepted(delivery, events);
}

Result<stream::Commits> TransactionSession::prepare_commit() {
  if (!reader_->undecided().empty()) WT_TRY(record_undecided(context_.catalog, reader_->undecided()));
  reader_->undecided().clear();
  return ledger_.take_commits();
}

bool TransactionSession::confirm_lease() {
  if (!reader_ || context_.catalog.topics().empty()) return true;
  // An empty commit would not reach the group.
  ledger_.change({context_.catalog.topics().begin()->first, 0});
  Result<stream::Commits> commits = prepare_commit();
  if (commits) commits = lease_.commit(*std::move(commits));
  if (commits) backup_.take(*commits);
  return commits.has_value();
}

Result<Instant> TransactionSession::commit(Instant now) {
  const std::optional<Instant> due = lease_.next_commit();
  if (!reader_ || !due || (!ledger_.has_moved() && !lease_.owes_commit())) return Instant::max();
  if (now < *due) return *due;
  WT_ASSIGN(stream::Commits commits, prepare_commit());
  WT_TRY(lease_.start_commit(std::move(commits), now));
  return Instant::max();
}

std::optional<base::Error> TransactionSession::error(Instant now) const {
  if (reader_ && reader_->halt()) return reader_->halt();
  return mismatch_ ? mismatch_ : lookup_error_ ? lookup_error_ : lease_.error(now);
}

}  // namespace sinks::hook
