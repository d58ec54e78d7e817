#include "sinks/hook/admin/hook_admin.h"

#include <algorithm>
#include <ranges>

#include "sinks/hook/render/renderer.h"
#include "sinks/hook/state/dead_letters.h"

namespace sinks::hook {
namespace {

using base::Json;
using base::Result;
using stream::Message;
using stream::Offsets;
using stream::TopicPartition;

/// After this time, the remaining records are counted without testing them against the filter.
constexpr base::Seconds kCountTimeout{20};

/// Each dead letter has its own control record, so that two operators cannot overwrite each other's.
std::string settled_prefix(const SinkSpec& spec) { return "settled/" + spec.full_name() + "/"; }

/// The offsets of the letters that were retried or dropped, but stay in the topic behind one that was not.
std::set<int64_t> settled_letters(const stream::ControlLog& control, const SinkSpec& spec) {
  std::set<int64_t> offsets;
  for (const auto& [key, control_record] : control.with_prefix(settled_prefix(spec)))
    offsets.insert(control_record.body["offset"].integer());
  return offsets;
}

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
  const CountingTarget target;
  Renderer renderer(options_, target, *catalog_);

  ReplayCount count{.exact = !options_.cooldown};
  const base::Instant deadline = base::now() + kCountTimeout;
  const Result<> scanned = client_.scan(Offsets(next), ends, [&](const Message& record) -> Result<> {
    if (base::now() > deadline) return base::transient("counting takes too long");
    const TopicPartition topic_partition{std::string(record.topic()), record.partition()};
    const Progress& progress = before.at(topic_partition);
    if (record.offset() < progress.next() || progress.is_handled({record.offset()})) {
      WT_ASSIGN(const RecordHeaders label, renderer.label(record));
      WT_ASSIGN(const auto delivery, renderer.render(record, label));
      if (delivery && !delivery->silent) ++count.events;
    }
    next[topic_partition] = record.offset() + 1;
    return {};
  });
  if (scanned) return count;
  // The sink would halt there.
  if (scanned.error().kind != base::ErrorKind::kTransient) {
    return base::fail("cannot replay from that far back: {}", scanned.error().message).fix("choose a later --since");
  }
  for (const auto& [topic_partition, end] : ends) count.events += std::max<int64_t>(end - next.at(topic_partition), 0);
  count.exact = false;
  return count;
}

Result<> HookAdmin::replay(int64_t since_ms) {
  WT_ASSIGN(const stream::Commits stored, commits());
  for (const auto& [topic_partition, committed] : stored) {
    WT_ASSIGN(const Progress progress, Progress::resume(committed));
    if (progress.bookmark()) continue;
    return base::fail("the offsets of group {} were set by hand since the sink last ran", spec_.group())
        .fix("let it run first, or set them again");
  }
  WT_ASSIGN(const Offsets starts, replay_starts(since_ms));
  return Bookmarks::mark_replay(*catalog_, starts, since_ms);
}

Result<std::vector<Gap>> HookAdmin::accept_gaps() {
  WT_ASSIGN(const ProgressByPartition now, progress_by_partition());
  return hook::accept_gaps(*catalog_, now);
}

Result<> HookAdmin::visit_dead(const VisitLetter& visit) {
  WT_ASSIGN(const auto topics, client_.topics());
  if (!topics.contains(dead_letter_topic(spec_))) return {};
  const std::set<int64_t> settled = settled_letters(catalog_->control(), spec_);
  return Journal::scan(client_, dead_letter_topic(spec_), [&](const Message& record) -> Result<> {
    if (settled.contains(record.offset())) return {};
    WT_ASSIGN(Json letter, parse_dead_letter(record));
    return visit(record, std::move(letter));
  });
}

Result<HookAdmin::DeadLetterList> HookAdmin::list_dead(size_t limit) {
  DeadLetterList letters;
  WT_TRY(visit_dead([&](const Message& /*record*/, Json letter) -> Result<> {
    ++letters.total;
    if (letters.oldest.size() < limit) letters.oldest.push_back(std::move(letter));
    return {};
  }));
  return letters;
}

Result<int64_t> HookAdmin::retry_dead(const std::set<std::string>& ids) {
  if (options_.dead_letter_after) return settle_dead(ids, true);
  return base::fail("sink {} has no dead_letter setting, so it reads no retries", spec_.name).fix("add it again");
}

Result<int64_t> HookAdmin::drop_dead(const std::set<std::string>& ids) { return settle_dead(ids, false); }

Result<int64_t> HookAdmin::settle_dead(const std::set<std::string>& ids, bool retry) {
  std::set<std::string> unknown = ids;
  std::set<int64_t> chosen;
  std::optional<int64_t> first_kept;
  WT_TRY(visit_dead([&](const Message& record, const Json& letter) -> Result<> {
    unknown.erase(letter["id"].text());
    if (ids.empty() || ids.contains(letter["id"].text())) {
      chosen.insert(record.offset());
    } else if (!first_kept) {
      first_kept = record.offset();
    }
    return {};
  }));
  if (!unknown.empty()) {
    return base::fail("sink {} has no dead letter {}", spec_.name, *unknown.begin())
        .fix("see: waltide dead list {}", spec_.name);
  }
  if (chosen.empty()) return 0;
  if (retry) {
    Journal retries(catalog_->client(), retry_topic(spec_));
    WT_TRY(visit_dead([&](const Message& record, const Json& /*letter*/) {
      return chosen.contains(record.offset()) ? retries.append(record.key(), record.value()) : Result<>();
    }));
    WT_TRY(retries.flush());
  }
  const int64_t start = first_kept.value_or(*chosen.rbegin() + 1);
  WT_TRY(client_.delete_records_before({dead_letter_topic(spec_), 0}, start));
  std::vector<Json::Member> control_records;
  for (const int64_t offset : chosen) {
    if (offset >= start)
      control_records.emplace_back(settled_prefix(spec_) + std::to_string(offset), Json::object({{"offset", offset}}));
  }
  if (!control_records.empty()) WT_TRY(stream::write_control_records(catalog_->client(), control_records));
  return std::ssize(chosen);
}

Result<int64_t> count_dead(const stream::Client& client, const stream::ControlLog& control, const SinkSpec& spec) {
  const TopicPartition topic_partition{dead_letter_topic(spec), 0};
  WT_ASSIGN(const int64_t start, client.offset_at(topic_partition, stream::kEarliest));
  WT_ASSIGN(const int64_t end, client.offset_at(topic_partition, stream::kLatest));
  const std::set<int64_t> settled = settled_letters(control, spec);
  return end - start - std::distance(settled.lower_bound(start), settled.end());
}

}  // namespace sinks::hook
