#include "sinks/hook/preview/dry_run.h"

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <utility>

#include "base/text/spelling.h"
#include "sinks/hook/deliver/cooldown.h"
#include "sinks/hook/deliver/delivery_queue.h"
#include "sinks/hook/preview/recent_records.h"
#include "sinks/hook/render/notices.h"
#include "sinks/hook/render/validation.h"
#include "sinks/hook/transaction/scan.h"
#include "stream/event_record.h"
#include "stream/topics.h"

namespace sinks::hook {
namespace {

using base::Result;
using stream::Message;
using stream::TopicPartition;

/// As much as a running hook holds of one partition.
constexpr size_t kMaxBatchedBytes = 16 << 20;

Result<std::unique_ptr<Catalog>> open_for_reading(const stream::Client& client, const SinkSpec& spec) {
  for (const std::string& source : spec.sources()) {
    WT_ASSIGN(const bool has_run, client.has_topic(stream::schemas_topic(source)));
    if (has_run) continue;
    return base::fail("source {} has written nothing to this log, so there are no events to try", source)
        .fix("run the source first; it needs no sink for that");
  }
  WT_ASSIGN(stream::ControlLog control, stream::ControlLog::open_existing(client));
  return Catalog::open_existing(client, spec, std::move(control));
}

/// Fails for an entry of `from` that selects nothing.
Result<> check_from(const Catalog& catalog) {
  for (const std::string& topic : catalog.spec().topics) {
    if (!catalog.topics().contains(topic)) return base::bad_usage("from: there is no topic {}", topic);
  }
  for (const Selection& selection : catalog.spec().from) {
    const SinkSpec alone{.from = {selection}};
    const auto is_selected = [&](const auto& entry) {
      return alone.selects(entry.second.source, entry.second.table, entry.second.other_names);
    };
    if (std::ranges::any_of(catalog.topics(), is_selected)) continue;
    WT_ASSIGN(const auto store, stream::SchemaStore::open(catalog.client(), selection.source));
    const std::vector<const schemas::TableSchema*> tables = store.tables();
    std::vector<std::string> names(tables.size());
    std::ranges::transform(tables, names.begin(), [](const auto* table) { return table->name.text(); });
    return base::bad_usage("from: source {} has logged no table {}", selection.source, selection.tables)
        .fix("{}", base::spelling_advice(selection.tables, names));
  }
  return {};
}

/// Finds a mistake even if there is no event to meet it.
Result<> check_tables(Catalog& catalog, const HookOptions& options) {
  if (options.per_transaction) {
    std::optional<base::Error> mismatch = TablePlans(options, catalog, {}).mismatch();
    if (mismatch) mismatch->kind = base::ErrorKind::kUsage;
    if (mismatch) return base::Failure(*mismatch);
  }
  for (const auto& [topic, selected] : catalog.topics()) {
    const std::vector<const schemas::TableSchema*> versions = catalog.versions(topic);
    if (versions.empty() || !catalog.spec().follows(selected.source, *versions[0])) continue;
    const schemas::TableSchema table = catalog.store_of(topic).with_later_names(*versions[0]);
    Result<> fits = check_hook(options.per_transaction ? fit_of(options, table).options : options, table);
    if (fits) continue;
    fits.error().kind = base::ErrorKind::kUsage;
    return fits;
  }
  return {};
}

base::Failure too_slow() { return base::fail("the preview takes too long").fix("read fewer events"); }

size_t request_bytes(const base::HttpRequest& request) {
  size_t bytes = request.url.size() + request.body.size();
  for (const auto& [name, value] : request.headers) bytes += name.size() + value.size();
  return bytes;
}

/// Takes events in order, as a hook would whose every request is accepted at once. Each argument must outlive it.
class DryRunner {
 public:
  DryRunner(const HookOptions& options, const Target& target, Renderer& renderer, const DryRunLimits& limits)
      : target_(target), renderer_(renderer), limits_(limits) {
    if (options.cooldown.value_or(base::Millis()) > base::Millis()) cooldown_ = Cooldown::in_memory(options);
    if (!options.batch) return;
    Policy policy{.batching = policy_of(options, target).batching};
    policy.batching.wait = {};
    batches_.emplace(std::move(policy), 0);
  }

  Result<> take(const Message& record) {
    const Result<RecordHeaders> label = renderer_.label(record);
    Progress& progress = progress_[{std::string(record.topic()), record.partition()}];
    if (label && progress.is_handled(label->location)) return {};
    if (run_.read++ == 0) run_.from_ms = record.timestamp_ms();
    run_.to_ms = std::max(run_.to_ms, record.timestamp_ms());
    if (!label) return count_failure(label.error());
    progress.pass(label->location);
    // Cooldowns go by commit times, which are earlier than the log's while a source is behind.
    const int64_t ms =
        label->location.change ? stream::commit_time(record).value_or(record.timestamp_ms()) : record.timestamp_ms();
    WT_TRY(release_deferred(ms));

    Result<std::optional<Delivery>> rendered = renderer_.render(record, *label);
    if (!rendered) return count_failure(rendered.error());
    if (!*rendered || (*rendered)->silent) {
      ++run_.skipped[renderer_.skip_reason()];
      return {};
    }
    Delivery& delivery = **rendered;
    if (delivery.render_error) return count_failure(*delivery.render_error);
    if (cooldown_ && Cooldown::applies_to(delivery)) {
      WT_ASSIGN(const bool admitted, cooldown_->admit(delivery, ms));
      if (!admitted) {
        ++run_.silenced;
        last_silenced_[{delivery.partition, Cooldown::deferred_record_of(delivery).row}] = record;
        return {};
      }
    }
    send(std::move(delivery), record.timestamp_ms());
    return {};
  }

  /// In the place of take(), with `per: transaction`: sends the transactions that have a match among these records.
  Result<> take_transactions(std::span<const Message> records, const HookOptions& options, Catalog& catalog) {
    stream::Offsets starts;
    for (const Message& record : records) {
      starts.try_emplace({std::string(record.topic()), record.partition()}, record.offset());
      WT_ASSIGN(const RecordHeaders label, renderer_.label(record));
      if (label.stamp && label.stamp->resync) {
        ++run_.skipped[SkipReason::kRepeatedCopy];
      } else if (label.stamp && label.stamp->op == schemas::Op::kRead && !takes(options.filter, schemas::Op::kRead) &&
                 catalog.topics().find(record.topic())->second.side_of.empty()) {
        ++run_.skipped[SkipReason::kCopiedRow];
      }
      if (run_.read++ == 0) run_.from_ms = record.timestamp_ms();
      run_.to_ms = std::max(run_.to_ms, record.timestamp_ms());
    }
    const auto is_due = [](const TopicPartition& /*partition*/, const RecordLocation& /*location*/) { return true; };
    WT_TRY(scan_transactions({options, target_, catalog, is_due, false}, starts,
                             [this](TransactionReader::Step step) { return take_step(std::move(step)); }));
    // A transaction that begins before these records, or ends after them, is read whole.
    int64_t counted = run_.matched + run_.failed;
    for (const auto& [reason, count] : run_.skipped) counted += count;
    run_.read = std::max(run_.read, counted);
    if (run_.read > counted) run_.skipped[SkipReason::kRule] = run_.read - counted;
    return {};
  }

  Result<DryRun> finish(int64_t now_ms) && {
    WT_TRY(release_deferred(now_ms));
    send_batches();
    return std::move(run_);
  }

 private:
  Result<> count_failure(const base::Error& error) {
    if (error.kind == base::ErrorKind::kTransient) return base::Failure(error);
    ++run_.failed;
    run_.errors.push_back(error);
    if (run_.errors.size() > limits_.kept) run_.errors.pop_front();
    return {};
  }

  Result<> take_step(TransactionReader::Step step) {
    if (limits_.deadline && base::now() > *limits_.deadline) return too_slow();
    const auto events = static_cast<int64_t>(step.events);
    if (!step.delivery) {
      run_.matched += events;
      return {};
    }
    // Each of the two counts the delivery as one event.
    (step.delivery->render_error ? run_.failed : run_.matched) += events - 1;
    if (step.delivery->render_error) return count_failure(*step.delivery->render_error);
    step.delivery->offset = run_.matched;
    part_events_[run_.matched] = events;
    const int64_t ms = step.delivery->commit_ms.value_or(run_.to_ms);
    send(*std::move(step.delivery), ms);
    return {};
  }

  /// Sends what the cooldowns that have ended by then held back.
  Result<> release_deferred(int64_t ms) {
    while (cooldown_) {
      WT_ASSIGN(const auto due, cooldown_->take_due(ms));
      if (!due) break;
      WT_TRY(cooldown_->complete(*due));
      const Message& record = last_silenced_.at({due->partition, due->row});
      WT_ASSIGN(const RecordHeaders label, renderer_.label(record));
      WT_ASSIGN(std::optional<Delivery> delivery, renderer_.render(record, label));
      if (!delivery) continue;
      --run_.silenced;
      send(*std::move(delivery), record.timestamp_ms());
    }
    return {};
  }

  void send(Delivery delivery, int64_t ms) {
    ++run_.matched;
    if (!batches_) return keep(std::array<const Delivery*, 1>{&delivery}, ms);
    // A truncate or a key change comes after the events before it, and ahead of the later ones.
    const bool is_barrier = delivery.barrier.has_value();
    if (is_barrier) send_batches();
    batched_bytes_ += delivery.bytes();
    batched_ms_[{delivery.partition, delivery.offset}] = ms;
    batches_->add(std::move(delivery));
    if (is_barrier || batched_bytes_ > kMaxBatchedBytes) send_batches();
  }

  void send_batches() {
    if (!batches_) return;
    while (const auto attempt = batches_->next(base::now())) {
      const Delivery& last = *attempt->deliveries.back();
      keep(attempt->deliveries, batched_ms_.at({last.partition, last.offset}));
      batches_->succeeded(attempt->id, base::now());
    }
    batched_bytes_ = 0;
    batched_ms_.clear();
  }

  void keep(std::span<const Delivery* const> deliveries, int64_t ms) {
    ++run_.request_count;
    int64_t events = 0;
    for (const Delivery* delivery : deliveries) {
      const auto part = part_events_.extract(delivery->offset);
      events += part ? part.mapped() : 1;
    }
    run_.requests.push_back({target_.readable_request(deliveries, base::unix_ms() / 1000), events, ms});
    kept_bytes_ += request_bytes(run_.requests.back().http);
    while (run_.requests.size() > limits_.kept || (kept_bytes_ > limits_.kept_bytes && run_.requests.size() > 1)) {
      kept_bytes_ -= request_bytes(run_.requests.front().http);
      run_.requests.pop_front();
    }
  }

  const Target& target_;
  Renderer& renderer_;
  const DryRunLimits& limits_;
  DryRun run_;
  size_t kept_bytes_ = 0;
  std::map<TopicPartition, Progress> progress_;  ///< Tells the changes that a replaced source wrote again.
  std::optional<Cooldown> cooldown_;
  std::map<std::pair<TopicPartition, std::string>, Message> last_silenced_;  ///< By row.
  std::optional<DeliveryQueue> batches_;
  std::map<std::pair<TopicPartition, int64_t>, int64_t> batched_ms_;  ///< By offset.
  size_t batched_bytes_ = 0;
  std::map<int64_t, int64_t> part_events_;  ///< How many events a transaction's delivery has, by its offset.
};

void add_delivery_notes(const HookOptions& options, const Target& target, DryRun& run) {
  if (run.failed > 0 && !options.dead_letter_after)
    run.notes.emplace_back("An event that cannot be sent holds back the later ones of its key. Here they go on");
  if (!options.lookups.empty()) {
    run.notes.emplace_back(
        "A preview runs no lookups. Their results are unknown here, and an event that only they could rule out counts "
        "as matched");
  }
  if (options.cooldown && run.read > 0) {
    run.notes.emplace_back(
        "Cooldowns that began before the first event here are not known, and what one still holds back counts as "
        "skipped");
  }
  if (options.batch && run.matched > 0) {
    run.notes.emplace_back(
        "The batches are those of a hook that finds all these events waiting. One that keeps up sends smaller ones");
  }
  if (std::string note = target.burst_note(); !note.empty() && run.matched > 1) run.notes.push_back(std::move(note));
}

}  // namespace

Result<DryRun> dry_run(const stream::Client& client, const SinkSpec& spec, const HookOptions& options,
                       const DryRunLimits& limits) {
  WT_ASSIGN(const std::unique_ptr<Catalog> catalog, open_for_reading(client, spec));
  WT_TRY(check_from(*catalog));
  WT_TRY(check_tables(*catalog, options));
  WT_ASSIGN(const std::unique_ptr<Target> target, make_target(options));
  Renderer renderer(options, *target, *catalog);
  const auto is_event = [&](const Message& record) {
    const Result<RecordHeaders> label = renderer.label(record);
    return !label || !label->stamp || renderer.is_event(*label->stamp);
  };
  WT_ASSIGN(const RecentRecords recent,
            read_recent(client, catalog->topics(), {limits.events, limits.since_ms, is_event}));

  DryRunner runner(options, *target, renderer, limits);
  if (options.per_transaction) {
    WT_TRY(runner.take_transactions(recent.records, options, *catalog));
  } else {
    for (const Message& record : recent.records) {
      if (limits.deadline && base::now() > *limits.deadline) return too_slow();
      WT_TRY(runner.take(record));
    }
  }
  WT_ASSIGN(DryRun run, std::move(runner).finish(base::unix_ms()));
  run.notes = rename_notices(options, *catalog);
  if (limits.since_ms && recent.has_older)
    run.notes.push_back(fmt::format("There are more events since that time. Only the newest {} were read", run.read));
  add_delivery_notes(options, *target, run);
  return run;
}

}  // namespace sinks::hook
