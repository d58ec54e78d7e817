#include "sinks/hook/session.h"

namespace sinks::hook {
namespace {

/// Between two turns of reading, replies are taken in and requests started.
constexpr int kRecordsPerTurn = 256;
/// How often an idle worker looks for new tables.
constexpr base::Millis kIdleTurn{250};
/// The cause of a failure shows again soon after reading starts. Until then the sink does not claim to be well.
constexpr base::Seconds kProbation{2};

}  // namespace

Session::Session(Context context, std::unique_ptr<base::kafka::Group> group, std::unique_ptr<base::HttpClient> http,
                 std::optional<DeadLetters> dead_letters, std::stop_token stop)
    : context_(context),
      stop_(std::move(stop)),
      composer_(context.options, context.target),
      courier_(context.options, context.target, std::move(http), std::move(dead_letters),
               [this](const Delivery& delivery, bool accepted) { finished(delivery, accepted); }),
      feed_(std::move(group), context.uncommitted,
            [this](auto partitions) { return courier_.withdraw(partitions, stop_); }),
      follows_failure_(context.board.snapshot().state == base::WorkerState::kFailed) {}

base::Result<> Session::run() {
  const std::stop_callback wake_on_stop(stop_, [this] { courier_.wake(); });
  base::Result<> outcome = work();
  feed_.close();
  return outcome;
}

base::Result<> Session::work() {
  WT_TRY(feed_.subscribe(context_.catalog.topics()));
  while (!stop_.stop_requested()) {
    WT_ASSIGN(const bool new_tables, context_.catalog.refresh());
    if (new_tables) WT_TRY(feed_.subscribe(context_.catalog.topics()));
    WT_ASSIGN(const bool caught_up, read());
    WT_TRY(courier_.advance());
    const base::Instant now = base::now();
    WT_ASSIGN(const auto commit_due, feed_.maintain(now));
    report(now);
    if (caught_up && !stop_.stop_requested()) {
      WT_TRY(courier_.wait(commit_due.value_or(now + kIdleTurn), feed_.wake_descriptor()));
    }
  }
  return {};
}

base::Result<bool> Session::read() {
  for (int count = 0; count < kRecordsPerTurn; ++count) {
    WT_ASSIGN(const base::kafka::Message record, feed_.next());
    if (!record) return true;
    WT_TRY(take(record));
  }
  return false;
}

base::Result<> Session::take(const base::kafka::Message& record) {
  const base::Result<schemas::Stamp> stamp = schemas::Stamp::of(record);
  if (!stamp) return feed_.halt(record, stamp.error());
  if (composer_.wants(*stamp) && !feed_.is_handled(record, stamp->position)) {
    WT_ASSIGN(const schemas::TableSchema* table, context_.catalog.schema(record.topic(), stamp->schema_version));
    base::Result<std::optional<Delivery>> composed = composer_.compose(record, *stamp, *table);
    if (!composed) return feed_.halt(record, composed.error());
    if (std::optional<Delivery>& delivery = *composed) {
      WT_TRY(feed_.hold(record, stamp->position, 2 * delivery->key.size() + delivery->body.size()));
      courier_.add(*std::move(delivery));
      return {};
    }
  }
  feed_.pass(record, stamp->position);
  return {};
}

void Session::finished(const Delivery& delivery, bool accepted) {
  feed_.finish(delivery.partition, delivery.offset);
  if (accepted) context_.board.add_events(1);
}

void Session::report(base::Instant now) {
  if (!ready_since_ && feed_.ready()) ready_since_ = now;
  if (const std::optional<base::Error> trouble = feed_.trouble(now)) return context_.board.set_error(*trouble);
  if (!ready_since_ || (follows_failure_ && now < *ready_since_ + kProbation)) return;
  if (const base::Error* error = courier_.error()) return context_.board.set_error(*error);
  context_.board.set_state(base::WorkerState::kStreaming);
}

}  // namespace sinks::hook
