#include "sinks/hook/consume/gaps.h"

#include <algorithm>
#include <ranges>

#include "base/text/command_text.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "base/text/time_text.h"
#include "sinks/hook/render/filter.h"
#include "stream/control_records.h"

namespace sinks::hook {
namespace {

using base::Json;
using base::Result;
using stream::ControlLog;
using stream::Offsets;
using stream::TopicPartition;

constexpr const char* kOvertaken = "retention removed them before the sink had handled them";
constexpr const char* kUndecided = "`becomes` could not be decided, since the rows' old values are not known";
constexpr const char* kLacksColumn = "the table then lacked a column that a rule names";
constexpr size_t kKeysInText = 10;
constexpr size_t kMaxListBytes = 500;
constexpr size_t kMaxGapsInError = 5;
constexpr size_t kGapIdBytes = 4;

std::string accepted_key(const SinkSpec& spec) { return "accepted/" + spec.full_name(); }
std::string overtaken_prefix(const SinkSpec& spec) { return fmt::format("overtaken/{}/", spec.full_name()); }
std::string undecided_prefix(const SinkSpec& spec) { return fmt::format("undecided/{}/", spec.full_name()); }

std::string partition_name(const TopicPartition& topic_partition) {
  return fmt::format("{}/{}", topic_partition.topic, topic_partition.partition);
}

/// What operators have accepted.
class Acceptances {
 public:
  Acceptances(const ControlLog& control, const SinkSpec& spec) {
    if (const stream::ControlRecord* all = control.find(accepted_key(spec))) {
      below_ = all->body["below"].integer();
      add_starts(all->body["starts"]);
    }
    const stream::ControlRecords by_gap = control.with_prefix(accepted_key(spec) + "/");
    const int64_t last_bookmark = by_gap.empty() ? -1 : Bookmarks(control, spec).latest();
    for (const auto& [key, control_record] : by_gap) {
      for (const Json& offset : control_record.body["records"].items()) records_.insert(offset.integer());
      // A topic that is made anew uses its offsets again, and the sink goes on in it only after a bookmark.
      if (control_record.offset > last_bookmark) add_starts(control_record.body["starts"]);
    }
  }

  [[nodiscard]] bool cover_record(int64_t offset) const { return offset < below_ || records_.contains(offset); }
  [[nodiscard]] bool cover_loss(const TopicPartition& topic_partition, int64_t first_kept) const {
    const auto start = starts_.find(partition_name(topic_partition));
    return start != starts_.end() && first_kept <= start->second;
  }

 private:
  void add_starts(const Json& starts) {
    for (size_t at = 0; at < starts.keys().size(); ++at) {
      int64_t& start = starts_[starts.keys()[at]];
      start = std::max(start, starts.items()[at].integer());
    }
  }

  int64_t below_ = 0;
  std::set<int64_t> records_;
  std::map<std::string, int64_t> starts_;
};

/// One gap for all that a table has lost for one reason, however many partitions it has.
void merge_into(std::vector<Gap>& gaps, const Gap& gap) {
  const auto same = std::ranges::find_if(
      gaps, [&](const Gap& other) { return other.reason == gap.reason && other.tables == gap.tables; });
  if (same == gaps.end()) return gaps.push_back(gap);
  same->from_ms = std::min(same->from_ms, gap.from_ms);
  same->to_ms = std::max(same->to_ms, gap.to_ms);
  same->keys.insert(same->keys.end(), gap.keys.begin(), gap.keys.end());
  same->has_more_keys = same->has_more_keys || gap.has_more_keys;
  same->records.insert(gap.records.begin(), gap.records.end());
  same->first_kept.insert(gap.first_kept.begin(), gap.first_kept.end());
}

/// The name that a table has now, and then those that it had.
std::vector<schemas::TableName> names_of(const schemas::TableName& table, const stream::TableInventory& inventory) {
  const auto name_of = [](const std::string& text) {
    return schemas::TableName{text.substr(0, text.find('.')), text.substr(text.find('.') + 1)};
  };
  const auto renamed = inventory.renamed.find(table.text());
  std::vector<schemas::TableName> names = {renamed == inventory.renamed.end() ? table : name_of(renamed->second)};
  for (const auto& [former, present] : inventory.renamed) {
    if (present == names.front().text()) names.push_back(name_of(former));
  }
  return names;
}

bool concerns(const stream::Gap& gap, const HookFilter& filter) {
  if (gap.only_transactions) return filter.needs_whole_transactions;
  const auto is_taken = [&](char op) { return takes(filter, static_cast<schemas::Op>(op)); };
  // A transaction has all its changes, whatever their operations.
  return (!gap.only_old_rows || tests_old_rows(filter)) &&
         (gap.ops.empty() || filter.needs_whole_transactions || std::ranges::any_of(gap.ops, is_taken));
}

/// Adds a gap for the hook's plain topics that a source has missed events of.
void add_routed_topics(const stream::Gap& found, const SinkSpec& spec, const Bookmarks& bookmarks,
                       std::vector<Gap>& gaps) {
  Gap gap{.from_ms = found.from_ms, .to_ms = found.to_ms, .reason = found.reason, .records = {found.offset}};
  for (const std::string& topic : spec.topics) {
    const auto matches = [&](const std::string& pattern) { return base::matches_glob(pattern, topic); };
    if (std::ranges::any_of(found.topics, matches) && bookmarks.selected_before(topic, found.offset))
      gap.tables.push_back("topic:" + topic);
  }
  if (gap.tables.empty()) return;
  const auto same = std::ranges::find(gaps, gap.records, &Gap::records);
  if (same == gaps.end()) return gaps.push_back(std::move(gap));
  same->tables.insert(same->tables.end(), gap.tables.begin(), gap.tables.end());
}

/// A gap for each partition whose next record retention has deleted.
Result<std::map<TopicPartition, Gap>> find_losses(const stream::Client& client, const SelectedTopics& topics,
                                                  const ProgressByPartition& progress_by_partition, const Offsets& ends,
                                                  const Offsets& floors = {}) {
  Offsets query;
  for (const auto& [topic_partition, progress] : progress_by_partition) query[topic_partition] = stream::kEarliest;
  WT_ASSIGN(Offsets starts, client.offsets_at(query));
  for (const auto& [topic_partition, floor] : floors)
    starts.at(topic_partition) = std::max(starts.at(topic_partition), floor);
  std::erase_if(starts,
                [&](const auto& start) { return start.second <= progress_by_partition.at(start.first).next(); });
  std::map<TopicPartition, Gap> losses;
  Offsets after_first;
  for (const auto& [topic_partition, start] : starts) {
    const auto selected = topics.find(topic_partition.topic);
    const bool is_table = selected != topics.end() && !selected->second.source.empty();
    const std::string name = is_table ? selected->second.table.text() : "topic:" + topic_partition.topic;
    losses[topic_partition] = {.tables = {name},
                               .from_ms = progress_by_partition.at(topic_partition).time_ms(),
                               .to_ms = base::unix_ms(),
                               .reason = kOvertaken,
                               .first_kept = {{topic_partition, start}}};
    after_first[topic_partition] = std::min(start + 1, ends.at(topic_partition));
  }
  // If the earliest remaining record cannot be read, the current time is also a valid upper bound.
  std::ignore = client.scan(starts, after_first, [&](const stream::Message& record) -> Result<> {
    Gap& gap = losses.at({std::string(record.topic()), record.partition()});
    gap.to_ms = std::max(gap.from_ms, record.timestamp_ms());
    return {};
  });
  return losses;
}

Result<Offsets> ends_of(const stream::Client& client, const ProgressByPartition& progress_by_partition) {
  Offsets query;
  for (const auto& [topic_partition, progress] : progress_by_partition) query[topic_partition] = stream::kLatest;
  return client.offsets_at(query);
}

/// The end of a range is rounded up, so that the text covers all of it.
std::string end_text(int64_t ms) { return base::time_text(ms + 999); }

Json encode_extent(const Gap& gap) {
  Json starts = Json::object();
  for (const auto& [topic_partition, start] : gap.first_kept) starts.add(partition_name(topic_partition), start);
  return Json::object({{"records", Json::array_of(gap.records)}, {"starts", starts}});
}

}  // namespace

std::string Gap::id() const {
  std::string hex;
  base::append_hex(hex, base::sha256(encode_extent(*this).dump()).substr(0, kGapIdBytes));
  return hex;
}

std::string Gap::text() const {
  const std::vector<std::string> shown(keys.begin(), keys.begin() + std::ssize(std::views::take(keys, kKeysInText)));
  const std::string rows =
      keys.empty() ? ""
                   : fmt::format(", for keys {}{}", base::abbreviate(base::join(shown, ", "), kMaxListBytes),
                                 has_more_keys || keys.size() > shown.size() ? " and more" : "");
  return fmt::format("events of {} from {} to {}{} ({})", base::abbreviate(base::join(tables, ", "), kMaxListBytes),
                     from_ms > 0 ? base::time_text(from_ms) : "the start", end_text(to_ms), rows, reason);
}

GapStatus Gap::status() const {
  return {tables,
          from_ms > 0 ? std::optional(base::time_text(from_ms)) : std::nullopt,
          end_text(to_ms),
          reason,
          text(),
          keys,
          id()};
}

std::vector<Gap> open_gaps(const ControlLog& control, const SinkSpec& spec, const HookFilter* filter) {
  const Acceptances acceptances(control, spec);
  const Bookmarks bookmarks(control, spec);
  std::vector<Gap> gaps;
  for (const std::string& source : spec.sources()) {
    const std::vector<stream::Gap> all = stream::find_gaps(control, source);
    if (all.empty()) continue;
    const stream::TableInventory inventory = stream::find_inventory(control, source).value_or(stream::TableInventory());
    for (const stream::Gap& found : all) {
      if (filter != nullptr && !concerns(found, *filter)) continue;
      Gap gap{.from_ms = found.from_ms, .to_ms = found.to_ms, .reason = found.reason, .records = {found.offset}};
      for (const schemas::TableName& table : found.tables) {
        const std::vector<schemas::TableName> names = names_of(table, inventory);
        if (spec.selects(source, table, names) && bookmarks.selected_before(source, names, found.offset) &&
            std::ranges::count(gap.tables, names.front().text()) == 0) {
          gap.tables.push_back(names.front().text());
        }
      }
      if (!acceptances.cover_record(found.offset) && !gap.tables.empty()) gaps.push_back(std::move(gap));
    }
  }
  for (const stream::Gap& found : spec.topics.empty() ? std::vector<stream::Gap>() : stream::find_gaps(control, {})) {
    if (!acceptances.cover_record(found.offset)) add_routed_topics(found, spec, bookmarks, gaps);
  }
  for (const auto& [prefix, reason] :
       {std::pair(overtaken_prefix(spec), kOvertaken), {undecided_prefix(spec), kUndecided}}) {
    for (const auto& [key, control_record] : control.with_prefix(prefix)) {
      const Json& body = control_record.body;
      if (acceptances.cover_record(control_record.offset)) continue;
      merge_into(gaps, {{body["table"].text()},
                        body["from_ms"].integer(),
                        body["to_ms"].integer(),
                        body["lacks_column"].boolean() ? kLacksColumn : reason,
                        body["keys"].texts(),
                        body["more"].boolean(),
                        {control_record.offset}});
    }
  }
  return gaps;
}

std::vector<GapStatus> open_gap_statuses(const ControlLog& control, const SinkSpec& spec, const HookFilter* filter) {
  const std::vector<Gap> gaps = open_gaps(control, spec, filter);
  std::vector<GapStatus> statuses(gaps.size());
  std::ranges::transform(gaps, statuses.begin(), &Gap::status);
  return statuses;
}

Result<> record_undecided(Catalog& catalog, const UndecidedByPartition& undecided) {
  WT_TRY(catalog.control().catch_up());
  const Acceptances acceptances(catalog.control(), catalog.spec());
  std::vector<Json::Member> control_records;
  for (auto [partition, events] : undecided) {
    const std::string key = undecided_prefix(catalog.spec()) + partition_name(partition);
    if (const stream::ControlRecord* open = catalog.control().find(key);
        open != nullptr && !acceptances.cover_record(open->offset)) {
      events.add_time(open->body["from_ms"].integer());
      events.add_time(open->body["to_ms"].integer());
      for (const std::string& earlier : open->body["keys"].texts()) events.add_key(earlier);
      events.has_more_keys = events.has_more_keys || open->body["more"].boolean();
      events.lacks_column = events.lacks_column || open->body["lacks_column"].boolean();
    }
    control_records.emplace_back(key, Json::object({{"table", events.table},
                                                    {"from_ms", events.from_ms},
                                                    {"to_ms", events.to_ms},
                                                    {"keys", Json::array_of(events.keys)},
                                                    {"more", events.has_more_keys},
                                                    {"lacks_column", events.lacks_column}}));
  }
  WT_TRY(stream::write_control_records(catalog.client(), control_records));
  return {};
}

base::Error gap_error(std::span<const GapStatus> gaps, const SinkSpec& spec) {
  std::vector<std::string> texts;
  std::string ids;
  for (const GapStatus& gap : gaps.first(std::min(gaps.size(), kMaxGapsInError))) {
    texts.push_back(gap.text);
    ids += (ids.empty() ? "" : ",") + gap.id;
  }
  const bool names_all = gaps.size() == texts.size();
  if (!names_all) texts.push_back(fmt::format("and {} more", gaps.size() - texts.size()));
  const std::string command = names_all ? base::waltide_command("gap accept {} {}", spec.full_name(), ids)
                                        : base::waltide_command("gap list {}", spec.full_name());
  return base::fail("{}{}", kGapErrorStart, base::join(texts, "; "))
      .fix("make up for them if you need to, then press Accept gap in the console, or run `{}`", command)
      .error();
}

std::optional<base::Error> missing_table(const ControlLog& control, const SinkSpec& spec) {
  for (const auto& [source, table] : spec.from) {
    const std::optional<stream::TableInventory> inventory =
        table.contains('*') ? std::nullopt : stream::find_inventory(control, source);
    if (!inventory || inventory->tables.contains(table) || inventory->renamed.contains(table)) continue;
    return base::fail("source {} has no table {}, so none of its events can come", source, table)
        .fix("if it was dropped, change `from`; otherwise check that and the source's `tables`")
        .error();
  }
  return std::nullopt;
}

Result<> skip_gaps(Catalog& catalog, ProgressByPartition& progress_by_partition, const Offsets& floors) {
  const SinkSpec& spec = catalog.spec();
  WT_ASSIGN(const Offsets ends, ends_of(catalog.client(), progress_by_partition));
  for (const auto& [topic_partition, end] : ends) {
    if (progress_by_partition.at(topic_partition).next() <= end) continue;
    return base::fail("partition {} of topic {} ends before where the sink stands, so it was emptied or made anew",
                      topic_partition.partition, topic_partition.topic)
        .fix("to send all that the log holds, run: {}",
             base::waltide_command("replay {} --since start", spec.full_name()));
  }
  WT_ASSIGN(const auto losses, find_losses(catalog.client(), catalog.topics(), progress_by_partition, ends, floors));
  const Acceptances acceptances(catalog.control(), spec);
  std::vector<Json::Member> control_records;
  for (const auto& [topic_partition, loss] : losses) {
    if (acceptances.cover_loss(topic_partition, loss.first_kept.at(topic_partition))) continue;
    const std::string key = overtaken_prefix(spec) + partition_name(topic_partition);
    int64_t from_ms = loss.from_ms;
    if (const stream::ControlRecord* open = catalog.control().find(key);
        open != nullptr && !acceptances.cover_record(open->offset)) {
      from_ms = std::min(from_ms, open->body["from_ms"].integer());
    }
    control_records.emplace_back(
        key, Json::object({{"table", loss.tables[0]}, {"from_ms", from_ms}, {"to_ms", loss.to_ms}}));
  }
  if (!control_records.empty()) {
    WT_TRY(stream::write_control_records(catalog.client(), control_records));
    WT_TRY(catalog.control().catch_up());
  }
  for (const auto& [topic_partition, loss] : losses)
    progress_by_partition.at(topic_partition).skip_to(loss.first_kept.at(topic_partition), loss.to_ms);
  return {};
}

Result<std::vector<Gap>> unmet_gaps(const stream::Client& client, const ControlLog& control, const SinkSpec& spec,
                                    const SelectedTopics& topics, const ProgressByPartition& progress_by_partition) {
  WT_ASSIGN(const Offsets ends, ends_of(client, progress_by_partition));
  WT_ASSIGN(const auto losses, find_losses(client, topics, progress_by_partition, ends));
  const Acceptances acceptances(control, spec);
  std::vector<Gap> gaps;
  for (const auto& [topic_partition, loss] : losses) {
    if (!acceptances.cover_loss(topic_partition, loss.first_kept.at(topic_partition))) merge_into(gaps, loss);
  }
  return gaps;
}

Result<> accept_gaps(Catalog& catalog, std::span<const Gap> gaps) {
  if (gaps.empty()) return {};
  // Each gap has its own control record, so that two operators cannot overwrite each other's.
  std::vector<Json::Member> control_records;
  control_records.reserve(gaps.size());
  for (const Gap& gap : gaps)
    control_records.emplace_back(accepted_key(catalog.spec()) + "/" + gap.id(), encode_extent(gap));
  WT_TRY(stream::write_control_records(catalog.client(), control_records));
  return {};
}

}  // namespace sinks::hook
