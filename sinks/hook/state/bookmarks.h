#pragma once

#include "sinks/hook/state/catalog.h"
#include "sinks/hook/state/progress.h"
#include "sinks/kind.h"

namespace sinks::hook {

/// The control records that set a hook's offsets: its start on topics that it has not read before, and each replay.
/// Unlike group offsets, they can be written while its workers run. Each commit names the last bookmark applied, so
/// each is applied once.
class Bookmarks {
 public:
  /// Both must outlive it.
  Bookmarks(const stream::ControlLog& control, const SinkSpec& spec);

  /// The offset of the newest bookmark's control record, or -1.
  [[nodiscard]] int64_t latest() const { return bookmarks_.empty() ? -1 : bookmarks_.back().record_offset; }

  /// Where a partition resumes, given the group's offsets or else their backup. That is never before its source's first
  /// record.
  base::Result<Progress> progress(const stream::TopicPartition& partition, const stream::Commits& commits,
                                  const SelectedTopics& topics) const;

  /// Whether the sink has selected the table, by any of these names, without a break since before the control record at
  /// `offset`.
  [[nodiscard]] bool selected_before(std::string_view source, std::span<const schemas::TableName> names,
                                     int64_t offset) const;
  /// The same for a plain topic.
  [[nodiscard]] bool selected_before(const std::string& topic, int64_t offset) const;
  /// Whether the sink has a start in a table's topic, or has selected the table by the name that it has there.
  [[nodiscard]] bool has_started_on(const std::string& topic, const Selected& selected) const;

  /// The records of plain topics that the sink may have sent under release 0.1.0, whose ids had no timestamp.
  struct ShortIds {
    stream::Offsets below;
    int64_t until_ms = 0;
  };
  [[nodiscard]] ShortIds short_ids() const;

  /// Makes durable where the sink starts on the topics that its `from` has gained: after what they hold now, or before
  /// it if it `starts_earliest`. If it wants a first copy that it will not find there, it asks for a backfill. With
  /// `narrow`, the topics that `from` has lost will count as new if they come back.
  static base::Result<> mark_start(Catalog& catalog, const SinkSummary& sink, bool narrow,
                                   const FindCurrentPosition& present = {});
  /// Makes the sink send again what these partitions hold from these offsets on, which is no older than `since_ms`.
  static base::Result<> mark_replay(Catalog& catalog, const stream::Offsets& offsets, int64_t since_ms);

 private:
  struct Bookmark {
    int64_t record_offset = 0;
    int64_t ms = 0;
    stream::Offsets offsets;
    std::optional<SinkSpec> selection;  ///< What the sink reads from a start on. Nothing for a replay.
    std::map<std::string, schemas::Position>
        start_positions;                ///< Of a start: by topic, the changes that count as handled.
    std::optional<ShortIds> short_ids;  ///< Of a start, unless release 0.1.0 wrote it.
  };

  /// Null if the sink has never started.
  [[nodiscard]] const Bookmark* last_start() const;
  /// Whether each start since before that offset of the control topic has met the condition.
  [[nodiscard]] bool has_held_since(int64_t offset, const std::function<bool(const SinkSpec&)>& condition) const;

  const stream::ControlLog& control_;
  const SinkSpec& spec_;
  std::vector<Bookmark> bookmarks_;
};

}  // namespace sinks::hook
