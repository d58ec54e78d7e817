#include "sinks/hook/consume/session.h"

#include <ranges>

#include "base/logging/log.h"
#include "sinks/hook/consume/group_timing.h"
#include "sinks/hook/render/notices.h"

namespace sinks::hook {
namespace {

using base::Instant;
using base::Result;
using stream::TopicPartition;

/// After reading this many records, the session handles replies and starts requests.
constexpr int kRecordsPerTurn = 256;
/// Each takes a fetch of its own.
constexpr int kDeferredPerTurn = 8;
/// The longest time between turns while a cooldown or a held record may fall due, and otherwise.
constexpr base::Millis kBusyTurn{250};
constexpr base::Millis kIdleTurn{1000};
/// While a record waits for other topics, the pause between two looks at them grows from the first to the second.
constexpr base::Millis kShortestOrderPoll{5};
constexpr base::Millis kLongestOrderPoll{500};
/// What a record without a delivery takes while it waits behind lookups.
constexpr size_t kWaitingRecordBytes = 1000;

}  // namespace

Session::Session(Context context, std::unique_ptr<base::HttpRequests> http, std::optional<Cooldown> cooldown,
                 base::Task::Context task)
    : context_(std::move(context)),
      task_(std::move(task)),
      renderer_(context_.options, context_.target, context_.catalog, true),
      lookups_(context_.options.lookups, context_.catalog.client(), renderer_, task_.wake),
      cooldown_(std::move(cooldown)),
      backup_(context_.catalog),
      barriers_(context_.delivery_queue),
      sender_(
          context_.delivery_queue, context_.target, std::move(http),
          DeadLetters(context_.catalog.client(), context_.catalog.spec(), context_.target.secrets()),
          [this](const Delivery& delivery, bool accepted) { finished(delivery, accepted); },
          [this](std::chrono::microseconds elapsed, bool has_failed) { report_.replied(elapsed, has_failed); }),
      consumer_(context_.uncommitted, *this),
      barrier_poller_(
          barriers_, context_.catalog,
          [this](auto partitions, base::Millis timeout) { return consumer_.committed(partitions, timeout); }),
      bookmark_(Bookmarks(context_.catalog.control(), context_.catalog.spec()).latest()),
      report_(context_.catalog.spec().full_name(), context_.options, context_.target, context_.delivery_queue,
              context_.meter, context_.board) {}

void Session::close() {
  consumer_.close();
  report_.clear();
}

Result<std::optional<base::Wait>> Session::turn() {
  const int turn_records = std::max(kRecordsPerTurn, context_.options.batch.value_or(HookBatch()).size);
  WT_ASSIGN(const int records, read(turn_records));
  // A gap's control record is durable before the events that follow it, but may not have reached us before them.
  if (records > 0 && context_.options.stop_on_gap) WT_TRY(context_.catalog.control().catch_up());
  WT_ASSIGN(const bool goes_on, follow_catalog());
  const Instant now = base::now();
  const bool was_paused = now - std::exchange(last_turn_, now) > kProcessPauseThreshold;
  if (!goes_on || consumer_.needs_rejoin(now) || (was_paused && !consumer_.confirm_membership())) return std::nullopt;

  WT_TRY(take_looked_up());
  WT_TRY(send_deferred(records == 0 && lookups_.empty()));
  WT_ASSIGN(const Instant order_due, take_released(now));
  const Instant poll_due = std::min(barrier_poller_.maintain(now), order_due);
  WT_TRY(sender_.advance());
  const Instant lookup_due = lookups_.start_batch(now);
  collect_barriers();
  WT_ASSIGN(const auto commit_due, consumer_.maintain(base::now()));
  report_.update(base::now(), consumer_.ready(), error(base::now()));
  if (consumer_.ready()) backup_.save(base::now(), false);
  if (records == turn_records) return base::Wait{now};
  const base::Millis longest = cooldown_ || consumer_.holds_records() ? kBusyTurn : kIdleTurn;
  return sender_.next_wait(std::min({poll_due, lookup_due, commit_due.value_or(now + longest)}));
}

Result<bool> Session::follow_catalog() {
  Catalog& catalog = context_.catalog;
  WT_TRY(catalog.refresh());
  if (std::exchange(control_end_, catalog.control().end()) != catalog.control().end()) {
    if (context_.review_gaps() || Bookmarks(catalog.control(), catalog.spec()).latest() != bookmark_) return false;
  }
  if (std::exchange(revision_, catalog.revision()) == catalog.revision()) return true;
  schema_mismatch_ = renderer_.schema_mismatch();
  context_.board.update_details<HookStatus>(
      [&](HookStatus& status) { status.notices = rename_notices(context_.options, catalog); });
  // The record at which a partition is halted may be renderable now.
  if (consumer_.halted() && renderer_.may_fit_now()) return false;
  if (subscribed_topics_ == catalog.topics().size()) return true;
  // A group member cannot change its subscription, so new topics need a new session.
  if (std::exchange(subscribed_topics_, catalog.topics().size()) > 0) return false;
  const auto names = std::views::keys(catalog.topics());
  WT_TRY(consumer_.subscribe(catalog.client(), catalog.spec(), {names.begin(), names.end()}, context_.instance_suffix,
                             task_.wake));
  return true;
}

Result<ProgressByPartition> Session::acquire(std::span<const TopicPartition> partitions,
                                             const stream::Commits& commits) {
  Catalog& catalog = context_.catalog;
  WT_TRY(catalog.catch_up());
  const Bookmarks bookmarks(catalog.control(), catalog.spec());
  stream::Commits known = commits;
  WT_TRY(backup_.reset_outdated(partitions, known));
  ProgressByPartition progress_by_partition;
  for (const TopicPartition& partition : partitions) {
    WT_ASSIGN(progress_by_partition[partition], bookmarks.progress(partition, known, catalog.topics()));
  }
  WT_TRY(skip_gaps(catalog, progress_by_partition));
  if (cooldown_) WT_TRY(cooldown_->load(partitions));
  for (const auto& [partition, progress] : progress_by_partition) barriers_.own(partition, progress);
  const size_t all = std::max(partitions_of(catalog.topics()).size(), partitions.size());
  context_.delivery_queue.set_rate_share(static_cast<double>(partitions.size()) / static_cast<double>(all));
  return progress_by_partition;
}

Result<> Session::prepare_commit() {
  if (!renderer_.undecided().empty()) WT_TRY(record_undecided(context_.catalog, renderer_.undecided()));
  renderer_.undecided().clear();
  return cooldown_ ? cooldown_->flush() : Result<>();
}

Result<> Session::release() {
  topic_order_.clear();
  collect_barriers();
  barriers_.clear();
  Result<> withdrawn = sender_.withdraw(task_.stop);
  lookups_.clear();
  return withdrawn;
}

Result<int> Session::read(int most) {
  int count = 0;
  for (; count < most; ++count) {
    WT_ASSIGN(const stream::Message record, consumer_.next());
    if (!record) break;
    if (topic_order_.hold(record, context_.catalog)) {
      released_at_ = next_order_poll_ = base::now();
      WT_TRY(consumer_.set_waiting({std::string(record.topic()), record.partition()}, true));
    } else {
      WT_TRY(take(record));
    }
  }
  return count;
}

Result<Instant> Session::take_released(Instant now) {
  const std::vector<TopicPartition> awaited = topic_order_.awaited();
  if (awaited.empty()) return Instant::max();
  Catalog& catalog = context_.catalog;
  stream::Offsets finished;
  std::vector<TopicPartition> others;
  for (const TopicPartition& partition : awaited) {
    if (const std::optional<int64_t> own = consumer_.finished_below(partition)) {
      finished[partition] = *own;
    } else if (now >= next_order_poll_ && catalog.topics().contains(partition.topic)) {
      others.push_back(partition);
    }
  }
  // A group that does not answer is reported when commits fail.
  if (const auto commits = others.empty() ? stream::Commits() : consumer_.committed(others, kLongestOrderPoll);
      commits && !others.empty()) {
    const Bookmarks bookmarks(catalog.control(), catalog.spec());
    for (const TopicPartition& partition : others) {
      WT_ASSIGN(const Progress progress, bookmarks.progress(partition, *commits, catalog.topics()));
      finished[partition] = progress.next();
    }
  }
  const std::vector<stream::Message> released = topic_order_.release(finished);
  if (cooldown_ && !released.empty()) WT_TRY(cooldown_->catch_up());
  for (const stream::Message& record : released) {
    const TopicPartition partition{std::string(record.topic()), record.partition()};
    released_at_ = now;
    if (!consumer_.is_halted(partition)) WT_TRY(take(record));
    WT_TRY(consumer_.set_waiting(partition, topic_order_.holds(partition)));
  }
  if (now >= next_order_poll_) {
    const auto waited = std::chrono::duration_cast<base::Millis>(now - released_at_);
    next_order_poll_ = now + std::clamp(waited / 4, kShortestOrderPoll, kLongestOrderPoll);
  }
  return next_order_poll_;
}

Result<> Session::take(const stream::Message& record) {
  const TopicPartition partition{std::string(record.topic()), record.partition()};
  const auto halt = [&](const base::Error& error) -> Result<> {
    if (error.kind == base::ErrorKind::kTransient) return base::Failure(error);
    return consumer_.halt(partition, error);
  };
  const Result<RecordHeaders> label = renderer_.label(record);
  if (!label) return halt(label.error());
  std::optional<Delivery> delivery;
  if (!consumer_.is_handled(partition, label->location)) {
    Result<std::optional<Delivery>> rendered = renderer_.render(record, *label);
    if (!rendered) return halt(rendered.error());
    delivery = *std::move(rendered);
  }
  if (!lookups_.empty() || (delivery && delivery->lookup)) {
    WT_TRY(consumer_.take(partition, label->location, delivery ? delivery->bytes() : kWaitingRecordBytes));
    lookups_.add({partition, label->location, std::move(delivery)});
    return {};
  }
  WT_TRY(apply_cooldown(delivery, label->location));
  WT_TRY(consumer_.take(partition, label->location, delivery ? delivery->bytes() : 0));
  barriers_.take(partition, label->location, std::move(delivery));
  return {};
}

Result<> Session::take_looked_up() {
  for (auto& [partition, location, delivery] : lookups_.take_ready()) {
    if (delivery && delivery->deferred) {
      if (delivery->silent) {
        WT_TRY(cooldown_->complete(Cooldown::deferred_record_of(*delivery)));
        continue;
      }
      lookups_.hold(*delivery);
      barriers_.insert(*std::move(delivery));
      continue;
    }
    if (delivery && delivery->silent && !delivery->barrier) delivery.reset();
    WT_TRY(apply_cooldown(delivery, location));
    if (delivery && !delivery->silent) lookups_.hold(*delivery);
    if (!delivery) consumer_.finish(partition, location.offset);
    barriers_.take(partition, location, std::move(delivery));
  }
  return {};
}

Result<> Session::apply_cooldown(std::optional<Delivery>& delivery, const RecordLocation& location) {
  if (!cooldown_ || !delivery || !Cooldown::applies_to(*delivery)) return {};
  WT_ASSIGN(const bool admitted, cooldown_->admit(*delivery, delivery->commit_ms.value_or(location.ms)));
  delivery->silent = !admitted;
  if (!admitted && !delivery->barrier) delivery.reset();
  return {};
}

Result<> Session::send_deferred(bool idle) {
  int count = 0;
  for (; cooldown_ && consumer_.has_assignment() && count < kDeferredPerTurn; ++count) {
    WT_ASSIGN(const auto deferred_record, cooldown_->take_due(idle ? std::optional(base::unix_ms()) : std::nullopt));
    if (!deferred_record) break;
    WT_ASSIGN(std::optional<Delivery> delivery, render_deferred(*deferred_record));
    if (delivery && !context_.options.lookups.empty()) {
      lookups_.add({deferred_record->partition, {}, std::move(delivery)});
    } else if (delivery) {
      barriers_.insert(*std::move(delivery));
    } else {
      WT_TRY(cooldown_->complete(*deferred_record));
    }
  }
  // Another worker may get the row's next change.
  return count > 0 ? cooldown_->flush() : Result<>();
}

Result<std::optional<Delivery>> Session::render_deferred(const Cooldown::DeferredRecord& deferred_record) {
  std::optional<Delivery> delivery;
  const auto render = [&](const stream::Message& record) -> Result<> {
    WT_ASSIGN(const RecordHeaders label, renderer_.label(record));
    WT_ASSIGN(delivery, renderer_.render(record, label));
    return {};
  };
  const Result<> read =
      context_.catalog.client().scan({{deferred_record.partition, deferred_record.offset}},
                                     {{deferred_record.partition, deferred_record.offset + 1}}, render);
  if (!read && read.error().kind == base::ErrorKind::kTransient) return base::Failure(read.error());
  if (!read)
    base::log_warn("{}: cannot send what its cooldown held back: {}", context_.board.label(), read.error().message);
  if (!delivery || delivery->silent) return std::nullopt;
  delivery->deferred = true;
  delivery->barrier.reset();
  delivery->commit_ms.reset();
  return delivery;
}

void Session::committed(const stream::Commits& commits, bool last) {
  backup_.take(commits);
  if (last) backup_.save(base::now(), true);
}

void Session::finished(const Delivery& delivery, bool accepted) {
  // If this cannot be stored, the only harm is a duplicate delivery.
  if (delivery.deferred) std::ignore = cooldown_->complete(Cooldown::deferred_record_of(delivery));
  if (!delivery.deferred) consumer_.finish(delivery.partition, delivery.offset);
  if (delivery.lookup_bytes > 0) lookups_.finished(delivery);
  barriers_.finished(delivery);
  if (accepted) report_.accepted(delivery, 1);
}

void Session::collect_barriers() {
  for (const Delivery& passed : barriers_.take_passed()) consumer_.finish(passed.partition, passed.offset);
  for (const TopicPartition& partition : barriers_.take_changed()) consumer_.mark_dirty(partition);
}

std::optional<base::Error> Session::error(Instant now) const {
  if (std::optional<base::Error> consumer_error = consumer_.error(now)) return consumer_error;
  return schema_mismatch_ ? schema_mismatch_ : lookups_.error();
}

}  // namespace sinks::hook
