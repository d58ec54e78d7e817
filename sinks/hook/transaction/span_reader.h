#pragma once

#include <set>

#include "sinks/hook/state/catalog.h"
#include "stream/merged_reader.h"

namespace sinks::hook {

/// Follows the marks of a hook's one source, and reads the hook's topics from one mark to a later one, in commit order.
/// Such a span holds whole transactions. For one thread.
class SpanReader {
 public:
  /// `catalog` must outlive it. `on_ready` tells that next_span() has work.
  SpanReader(Catalog& catalog, stream::OnReady on_ready);

  /// Call it first. The catalog then has every topic of the marks that seek() can pass.
  base::Result<> open();
  /// Call it next, with all the partitions of those. It goes to the last mark that is before all of these offsets, so
  /// that a transaction which they cut is read whole. If retention has removed records since that mark, it goes on to
  /// the first from which all are left. Gives where it stands in these partitions.
  base::Result<stream::Offsets> seek(const stream::Offsets& next);

  /// Starts on the span up to the marks that have arrived. False if none has. The catalog may gain topics.
  base::Result<bool> next_span(base::Millis timeout = {});
  /// The partitions that have records in the span.
  [[nodiscard]] const std::vector<stream::MergedReader::Range>& span() const { return span_; }
  /// The span's next record, valid until the next call. Null after the last.
  base::Result<const stream::MergedReader::Record*> next() { return merged_.next(); }
  /// Reads the span again from these offsets, and from its start in the other partitions.
  base::Result<> rewind(const stream::Offsets& starts);

  /// False if the source stopped in or near that change's transaction and could not go on from there, as when its slot
  /// was lost. The source has recorded a gap for that time.
  [[nodiscard]] bool is_whole(const schemas::Position& position) const;

  /// Whether the spans so far cover all the marks that the log had when open() was called.
  [[nodiscard]] bool has_caught_up() const { return next_mark_ >= marks_end_; }
  /// Only once there has been a record.
  [[nodiscard]] const std::string& database() const { return marks_.origin()->database; }

 private:
  /// Reads marks from the last checkpoint that is before all of these offsets. Gives the state after the newest mark.
  base::Result<stream::MarkState> open_marks(const stream::Offsets& next);
  /// Applies the marks that the log had at the start, for as long as `goes_on` is true of the next.
  base::Result<> apply_marks_while(const std::function<bool(const stream::Mark&)>& goes_on);
  /// Whether the next mark has arrived, and is in `upcoming_`.
  base::Result<bool> look_ahead(base::Millis timeout);
  /// Gives whether the mark may name a topic or a schema that the catalog lacks.
  bool apply_upcoming();
  [[nodiscard]] int64_t end_at(const stream::Mark& mark, const stream::TopicPartition& partition) const;

  Catalog& catalog_;
  const stream::OnReady on_ready_;
  const std::string source_;
  const stream::TopicPartition marks_partition_;
  std::unique_ptr<stream::Reader> mark_reader_;
  std::optional<std::pair<int64_t, stream::Mark>> upcoming_;
  int64_t next_mark_ = 0;
  int64_t marks_end_ = 0;
  stream::MarkState marks_;
  std::map<uint32_t, schemas::Lsn> generation_ends_;  ///< The LSN of the last mark of each earlier generation.
  std::set<std::string> marked_topics_;               ///< Those that the marks have named since the last span.
  stream::Offsets read_to_;
  std::vector<stream::MergedReader::Range> span_;
  stream::MergedReader merged_;
};

}  // namespace sinks::hook
