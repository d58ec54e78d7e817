#include "sinks/hook/admin/hook_admin.h"

#include <algorithm>
#include <ranges>

#include "base/text/command_text.h"
#include "base/text/text.h"
#include "sinks/hook/render/filter.h"
#include "sinks/hook/render/renderer.h"
#include "sinks/hook/transaction/scan.h"
#include "stream/event_record.h"

namespace sinks::hook {
namespace {

using base::Result;
using stream::Message;
using stream::Offsets;
using stream::TopicPartition;

/// After this time, the remaining records are counted without testing them against the filter.
constexpr base::Seconds kCountTimeout{20};
/// After this time, the sink is left to skip the remaining copied rows by itself.
constexpr base::Seconds kPassTimeout{5};
constexpr size_t kShownIdBytes = 60;

/// Whether an event would be sent does not depend on its request, so counting makes none.
class CountingTarget final : public Target {
 public:
  Result<Content> content(const MatchedEvent& /*event*/) const override { return Content(); }
  [[nodiscard]] base::HttpRequest request(std::span<const Delivery* const> /*deliveries*/,
                                          int64_t /*unix_seconds*/) const override {
    return {};
  }
  [[nodiscard]] std::string reason(const base::HttpReply& /*reply*/) const override { return {}; }
  [[nodiscard]] std::vector<std::string> secrets() const override { return {}; }
};

bool was_handled(const Progress& progress, int64_t offset) {
  return offset < progress.next() || progress.is_handled({offset});
}

/// The sink would halt at what has failed.
base::Failure too_far_back(const base::Error& error) {
  return base::fail("cannot replay from that far back: {}", error.message).fix("choose a later time");
}

/// Counts all the events of the transactions that would be sent again.
Result<HookAdmin::ReplayCount> count_transactions(Catalog& catalog, const HookOptions& options,
                                                  const ProgressByPartition& before, const Offsets& starts,
                                                  const Offsets& ends) {
  const CountingTarget target;
  const auto is_due = [&](const TopicPartition& partition, const RecordLocation& location) {
    return was_handled(before.at(partition), location.offset);
  };
  HookAdmin::ReplayCount count{.exact = !options.filter.where || !options.filter.where->uses_lookups()};
  const base::Instant deadline = base::now() + kCountTimeout;
  const Result<> scanned =
      scan_transactions({options, target, catalog, is_due, false}, starts, [&](const TransactionReader::Step& step) {
        count.events += static_cast<int64_t>(step.events);
        return base::now() > deadline ? base::transient("counting takes too long") : Result<>();
      });
  if (scanned) return count;
  if (scanned.error().kind != base::ErrorKind::kTransient) return too_far_back(scanned.error());
  count = {.exact = false};
  for (const auto& [partition, end] : ends) count.events += std::max<int64_t>(end - starts.at(partition), 0);
  return count;
}

}  // namespace

Result<std::unique_ptr<HookAdmin>> HookAdmin::open(const stream::Client& client, const SinkSpec& spec,
                                                   const HookOptions& options) {
  std::unique_ptr<HookAdmin> hook_admin(new HookAdmin(spec, options, client));
  WT_ASSIGN(hook_admin->catalog_, Catalog::open(client, spec));
  // Store the start position first, because storing it later would undo the operator's request.
  WT_TRY(Bookmarks::mark_start(*hook_admin->catalog_, summary_of(options), false));
  return hook_admin;
}

Result<stream::Commits> HookAdmin::commits() {
  WT_ASSIGN(stream::Commits all, client_.committed(spec_.group()));
  std::erase_if(all, [&](const auto& entry) { return !catalog_->topics().contains(entry.first.topic); });
  return all;
}

Result<ProgressByPartition> HookAdmin::progress_by_partition() {
  WT_ASSIGN(const stream::Commits stored, commits());
  const Bookmarks bookmarks(catalog_->control(), spec_);
  ProgressByPartition found;
  for (const auto& [topic_partition, ignored] : partitions_of(catalog_->topics())) {
    WT_ASSIGN(found[topic_partition], bookmarks.progress(topic_partition, stored, catalog_->topics()));
  }
  return found;
}

Result<Offsets> HookAdmin::replay_starts(int64_t since_ms) {
  const SelectedTopics& topics = catalog_->topics();
  WT_ASSIGN(Offsets starts, client_.offsets_at(partitions_of(topics, since_ms > 0 ? since_ms : stream::kEarliest)));
  for (auto& [topic_partition, start] : starts)
    start = std::max(start, topics.at(topic_partition.topic).start_of(topic_partition.partition));
  return starts;
}

Result<HookAdmin::ReplayCount> HookAdmin::count_replay(int64_t since_ms) {
  WT_ASSIGN(const ProgressByPartition before, progress_by_partition());
  WT_ASSIGN(Offsets next, replay_starts(since_ms));
  WT_ASSIGN(Offsets ends, client_.offsets_at(partitions_of(catalog_->topics(), stream::kLatest)));
  for (auto& [topic_partition, end] : ends) end = std::min(end, before.at(topic_partition).furthest());
  if (options_.per_transaction) return count_transactions(*catalog_, options_, before, next, ends);
  const CountingTarget target;
  Renderer renderer(options_, target, *catalog_);

  const bool rule_needs_lookups = options_.filter.where && options_.filter.where->uses_lookups();
  ReplayCount count{.exact = !options_.cooldown && !rule_needs_lookups};
  const base::Instant deadline = base::now() + kCountTimeout;
  const auto add = [&](const Message& record) -> Result<> {
    if (base::now() > deadline) return base::transient("counting takes too long");
    const TopicPartition topic_partition{std::string(record.topic()), record.partition()};
    if (was_handled(before.at(topic_partition), record.offset())) {
      WT_ASSIGN(const RecordHeaders label, renderer.label(record));
      WT_ASSIGN(const auto delivery, renderer.render(record, label));
      if (delivery && !delivery->silent) ++count.events;
    }
    next[topic_partition] = record.offset() + 1;
    return {};
  };
  const bool has_plain_topics = !spec_.topics.empty();
  const Result<> scanned = client_.scan(Offsets(next), ends, add, has_plain_topics);
  if (scanned) return count;
  if (scanned.error().kind != base::ErrorKind::kTransient) return too_far_back(scanned.error());
  for (const auto& [topic_partition, end] : ends) count.events += std::max<int64_t>(end - next.at(topic_partition), 0);
  count.exact = false;
  return count;
}

Result<> HookAdmin::pass_copied_rows(Offsets& starts) {
  if (takes(options_.filter, schemas::Op::kRead)) return {};
  WT_ASSIGN(const Offsets ends, client_.offsets_at(partitions_of(catalog_->topics(), stream::kLatest)));
  const base::Instant deadline = base::now() + kPassTimeout;
  for (auto& [topic_partition, start] : starts) {
    const Selected& selected = catalog_->topics().at(topic_partition.topic);
    if (selected.source.empty() || !selected.side_of.empty() || base::now() > deadline) continue;
    const auto pass = [&, &next = start](const Message& record) -> Result<> {
      WT_ASSIGN(const schemas::Stamp stamp, stream::stamp_of(record));
      if (stamp.op != schemas::Op::kRead || base::now() > deadline) return base::fail("the copied rows end here");
      next = record.offset() + 1;
      return {};
    };
    // Wherever the scan ends, only copied rows have been passed.
    std::ignore = client_.scan({{topic_partition, start}}, ends, pass);
  }
  return {};
}

Result<> HookAdmin::replay(int64_t since_ms) {
  WT_ASSIGN(const stream::Commits stored, commits());
  for (const auto& [topic_partition, committed] : stored) {
    WT_ASSIGN(const Progress progress, Progress::resume(committed));
    if (progress.bookmark()) continue;
    return base::fail("the offsets of group {} were set by hand since the sink last ran", spec_.group())
        .fix("let it run first, or set them again");
  }
  WT_ASSIGN(Offsets starts, replay_starts(since_ms));
  // They would count as the sink's lag.
  WT_TRY(pass_copied_rows(starts));
  return Bookmarks::mark_replay(*catalog_, starts, since_ms);
}

Result<std::vector<Gap>> HookAdmin::gaps(const HookFilter* filter) {
  WT_ASSIGN(const ProgressByPartition now, progress_by_partition());
  WT_ASSIGN(const std::vector<Gap> unmet, unmet_gaps(client_, catalog_->control(), spec_, catalog_->topics(), now));
  std::vector<Gap> all = open_gaps(catalog_->control(), spec_, filter);
  all.insert(all.end(), unmet.begin(), unmet.end());
  return all;
}

Result<std::vector<Gap>> HookAdmin::accept_gaps(const std::set<std::string>& ids, const HookFilter* filter) {
  // Another node may have shown a gap that this node's filter leaves out.
  WT_ASSIGN(std::vector<Gap> chosen, gaps(ids.empty() ? filter : nullptr));
  std::set<std::string> unknown = ids;
  if (!ids.empty()) std::erase_if(chosen, [&](const Gap& gap) { return unknown.erase(gap.id()) == 0; });
  if (!unknown.empty()) {
    return base::fail(
               "nothing was accepted, since sink {} has no open gap '{}'. A gap gets a new id when it grows, and "
               "another operator may have accepted it",
               spec_.name, base::abbreviate(*unknown.begin(), kShownIdBytes))
        .fix("look at the gaps again, in the console or with `{}`",
             base::waltide_command("gap list {}", spec_.full_name()));
  }
  WT_TRY(hook::accept_gaps(*catalog_, chosen));
  return chosen;
}

Result<HookAdmin::DeadLetterList> HookAdmin::list_dead(size_t limit, const LetterFilter& filter, size_t skip) {
  return WaitingLetters(*catalog_).list(filter, skip, limit);
}

Result<WaitingLetters::Settled> HookAdmin::retry_dead(const LetterSelection& selection) {
  if (options_.dead_letter_after) return WaitingLetters(*catalog_).retry(selection);
  return base::fail(
             "nothing was retried, since sink {} no longer has `dead_letter`, and could not set aside one that fails "
             "again",
             spec_.name)
      .fix("add `dead_letter` to the sink again, or drop the letters");
}

Result<WaitingLetters::Settled> HookAdmin::drop_dead(const LetterSelection& selection) {
  return WaitingLetters(*catalog_).drop(selection);
}

}  // namespace sinks::hook
