#include "sinks/hook/state/bookmarks.h"

#include <algorithm>
#include <ranges>

#include "base/text/encoding.h"
#include "sinks/hook/state/offset_backup.h"
#include "stream/backfills.h"

namespace sinks::hook {
namespace {

using base::Json;
using base::Result;
using stream::Offsets;

constexpr size_t kKeyRandomBytes = 8;

std::string key_prefix(const SinkSpec& spec) { return fmt::format("bookmark/{}/", spec.full_name()); }

/// A topic's offsets are in the order of its partitions, with null for one that is left alone.
Json encode_offsets(const Offsets& offsets) {
  std::map<std::string, std::vector<Json>> by_topic;
  for (const auto& [partition, offset] : offsets) {
    by_topic[partition.topic].resize(partition.partition);
    by_topic[partition.topic].emplace_back(offset);
  }
  Json topics = Json::array();
  for (auto& [topic, list] : by_topic)
    topics.push(Json::object({{"topic", topic}, {"offsets", Json::array(std::move(list))}}));
  return topics;
}

Offsets decode_offsets(const Json& topics) {
  Offsets offsets;
  for (const Json& entry : topics.items()) {
    int32_t partition = 0;
    for (const Json& offset : entry["offsets"].items()) {
      if (!offset.is_null()) offsets[{entry["topic"].text(), partition}] = offset.integer();
      ++partition;
    }
  }
  return offsets;
}

Json encode_selection(const SinkSpec& selection) {
  Json from = Json::array();
  for (const auto& [source, tables] : selection.from) from.push(Json::object({{"source", source}, {"tables", tables}}));
  for (const std::string& topic : selection.topics) from.push(Json::object({{"topic", topic}}));
  return from;
}

SinkSpec decode_selection(const Json& from) {
  SinkSpec selection;
  for (const Json& entry : from.items()) {
    entry.has("topic") ? selection.topics.push_back(entry["topic"].text())
                       : selection.from.push_back({entry["source"].text(), entry["tables"].text()});
  }
  return selection;
}

template <typename T>
std::vector<T> united(const std::vector<T>& first, const std::vector<T>& second) {
  std::set<T> all(first.begin(), first.end());
  all.insert(second.begin(), second.end());
  return {all.begin(), all.end()};
}

Json start_positions_of(const SelectedTopics& topics, const FindCurrentPosition& present) {
  Json all = Json::object();
  std::map<std::string, std::optional<schemas::Position>> by_source;
  for (const auto& [topic, selected] : topics) {
    if (selected.source.empty() || !present) continue;
    const auto [found, is_new] = by_source.try_emplace(selected.source);
    if (is_new) found->second = present(selected.source);
    if (found->second) all.set(topic, found->second->text());
  }
  return all;
}

/// Asks for a backfill of each table whose topic the sink starts to read past its first record.
Result<> ask_for_missed_copies(const Catalog& catalog, const SelectedTopics& gained, const Offsets& starts) {
  std::map<std::string, std::set<std::string>> by_source;
  for (const auto& [partition, start] : starts) {
    const Selected& selected = gained.at(partition.topic);
    if (!selected.source.empty() && selected.side_of.empty() && start > selected.start_of(partition.partition))
      by_source[selected.source].insert(partition.topic);
  }
  for (const auto& [source, topics] : by_source) {
    std::vector<stream::BackfillRequest> requests;
    for (const std::string& topic : topics) {
      requests.push_back({catalog.spec().full_name(), topic, "", false,
                          fmt::format("sink {} is new, and has `initial`", catalog.spec().name)});
    }
    WT_TRY(stream::request_backfills(catalog.client(), source, requests));
  }
  return {};
}

Result<> write_bookmark(Catalog& catalog, Json body) {
  const Json::Member control_record[] = {
      {key_prefix(catalog.spec()) + base::random_hex(kKeyRandomBytes), std::move(body)}};
  WT_TRY(stream::write_control_records(catalog.client(), control_record));
  return catalog.catch_up();
}

}  // namespace

Bookmarks::Bookmarks(const stream::ControlLog& control, const SinkSpec& spec) : control_(control), spec_(spec) {
  std::map<int64_t, Json> control_records;
  for (auto& [key, control_record] : control.with_prefix(key_prefix(spec)))
    control_records[control_record.offset] = std::move(control_record.body);
  int64_t previous = -1;
  for (const auto& [offset, body] : control_records) {
    const bool is_start = body.has("from");
    // Of two workers that start at once, the later would skip what the log has gained meanwhile.
    if (is_start && body["previous"].integer() != previous) continue;
    bookmarks_.push_back({offset, body["ms"].integer(), decode_offsets(body["topics"])});
    if (!is_start) continue;
    bookmarks_.back().selection = decode_selection(body["from"]);
    if (body.has("short_ids"))
      bookmarks_.back().short_ids = {decode_offsets(body["short_ids"]["below"]),
                                     body["short_ids"]["until_ms"].integer()};
    for (const std::string& topic : body["after"].keys()) {
      if (const auto position = schemas::Position::parse(body["after"][topic].text()))
        bookmarks_.back().start_positions[topic] = *position;
    }
    previous = offset;
  }
}

const Bookmarks::Bookmark* Bookmarks::last_start() const {
  for (const Bookmark& bookmark : bookmarks_ | std::views::reverse) {
    if (bookmark.selection) return &bookmark;
  }
  return nullptr;
}

Result<Progress> Bookmarks::progress(const stream::TopicPartition& partition, const stream::Commits& commits,
                                     const SelectedTopics& topics) const {
  const auto committed =
      commits.contains(partition) ? commits.at(partition) : OffsetBackup::find(control_, spec_, partition);
  Progress progress;
  if (!committed) {
    progress.move_to(0, bookmarks_.empty() ? 0 : bookmarks_.front().ms);
    progress.set_bookmark(-1);
  } else {
    WT_ASSIGN(progress, Progress::resume(*committed));
  }
  // An offset that an operator has set names no bookmark, and no existing bookmark may move it.
  const int64_t applied_bookmark = progress.bookmark().value_or(latest());
  for (const Bookmark& bookmark : bookmarks_) {
    const auto offset = bookmark.offsets.find(partition);
    if (bookmark.record_offset <= applied_bookmark || offset == bookmark.offsets.end()) continue;
    bookmark.selection ? progress.move_to(offset->second, bookmark.ms) : progress.rewind(offset->second, bookmark.ms);
    if (const auto present = bookmark.start_positions.find(partition.topic); present != bookmark.start_positions.end())
      progress.pass_changes_to(present->second);
  }
  if (const auto topic = topics.find(partition.topic); topic != topics.end()) {
    const int64_t start = topic->second.start_of(partition.partition);
    if (start > 0 && progress.next() < start) progress.move_to(start, progress.time_ms());
  }
  progress.set_bookmark(std::max(applied_bookmark, latest()));
  return progress;
}

Bookmarks::ShortIds Bookmarks::short_ids() const {
  const Bookmark* last = last_start();
  return last == nullptr ? ShortIds() : last->short_ids.value_or(ShortIds());
}

bool Bookmarks::selected_before(std::string_view source, std::span<const schemas::TableName> names,
                                int64_t offset) const {
  return has_held_since(offset,
                        [&](const SinkSpec& selection) { return selection.selects(source, names.front(), names); });
}

bool Bookmarks::selected_before(const std::string& topic, int64_t offset) const {
  return has_held_since(offset,
                        [&](const SinkSpec& selection) { return std::ranges::count(selection.topics, topic) > 0; });
}

bool Bookmarks::has_held_since(int64_t offset, const std::function<bool(const SinkSpec&)>& condition) const {
  for (const Bookmark& bookmark : bookmarks_ | std::views::reverse) {
    if (!bookmark.selection) continue;
    if (!condition(*bookmark.selection)) return false;
    if (bookmark.record_offset < offset) return true;
  }
  return false;
}

bool Bookmarks::has_started_on(const std::string& topic, const Selected& selected) const {
  return std::ranges::any_of(bookmarks_, [&](const Bookmark& bookmark) {
    return bookmark.selection &&
           (bookmark.offsets.contains({topic, 0}) || bookmark.selection->selects(selected.source, selected.table));
  });
}

Result<> Bookmarks::mark_start(Catalog& catalog, const SinkSummary& sink, bool narrow,
                               const FindCurrentPosition& present) {
  const bool earliest = sink.starts_earliest;
  const SinkSpec& spec = catalog.spec();
  for (;;) {
    const Bookmarks bookmarks(catalog.control(), spec);
    const Bookmark* last = bookmarks.last_start();
    const SinkSpec before = last == nullptr ? SinkSpec() : *last->selection;
    const SinkSpec kept = narrow ? SinkSpec() : before;
    const SinkSpec wanted{.from = united(spec.from, kept.from), .topics = united(spec.topics, kept.topics)};
    const bool is_upgrade = last != nullptr && !last->short_ids && !before.topics.empty();
    if (wanted.from == before.from && wanted.topics == before.topics && !is_upgrade) return {};

    const int64_t now_ms = base::unix_ms();
    ShortIds short_ids = bookmarks.short_ids();
    if (is_upgrade) {
      SelectedTopics plain = catalog.topics();
      std::erase_if(plain, [&](const auto& entry) { return std::ranges::count(before.topics, entry.first) == 0; });
      WT_ASSIGN(short_ids.below, catalog.client().offsets_at(partitions_of(plain, stream::kLatest)));
      short_ids.until_ms = now_ms;
    }
    SelectedTopics gained = catalog.topics();
    gained.insert(catalog.tables().begin(), catalog.tables().end());
    std::erase_if(gained, [&](const auto& entry) {
      const auto& [topic, selected] = entry;
      if (!selected.source.empty()) return before.selects(selected.source, selected.table, selected.other_names);
      return std::ranges::count(spec.topics, topic) == 0 || std::ranges::count(before.topics, topic) > 0;
    });
    WT_ASSIGN(const Offsets offsets,
              catalog.client().offsets_at(partitions_of(gained, earliest ? stream::kEarliest : stream::kLatest)));
    if (sink.wants_first_copy) WT_TRY(ask_for_missed_copies(catalog, gained, offsets));
    WT_TRY(write_bookmark(catalog,
                          Json::object({{"from", encode_selection(wanted)},
                                        {"previous", last == nullptr ? -1 : last->record_offset},
                                        {"ms", earliest ? 0 : now_ms},
                                        {"topics", encode_offsets(offsets)},
                                        {"short_ids", Json::object({{"below", encode_offsets(short_ids.below)},
                                                                    {"until_ms", short_ids.until_ms}})},
                                        {"after", earliest ? Json::object() : start_positions_of(gained, present)}})));
  }
}

Result<> Bookmarks::mark_replay(Catalog& catalog, const Offsets& offsets, int64_t since_ms) {
  return write_bookmark(catalog, Json::object({{"ms", since_ms}, {"topics", encode_offsets(offsets)}}));
}

}  // namespace sinks::hook
