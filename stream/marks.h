#pragma once

#include <map>

#include "base/text/json.h"
#include "schemas/event.h"

/// The records of a source's marks topic, and the state that results from replaying them.
namespace stream {

/// Identifies the database and slot that a source's topics were captured from.
struct Origin {
  std::string log_id;  ///< Random, so that a log that was started over is not taken for the old one.
  std::string system_id;
  std::string database;
  std::string slot;
  uint32_t generation = 1;  ///< Rises when the log goes on after changes were lost.
  uint32_t timeline = 1;
  /// A physical copy of a server shares all of the above, so these distinguish the two. Marks of release 0.1.0 lack
  /// them.
  std::string started;                 ///< When the server's process began.
  std::string address;                 ///< Where it was reached, as host:port/database.
  std::vector<std::string> addresses;  ///< All that the source's URL listed.

  [[nodiscard]] base::Json to_json() const;
  static Origin from_json(const base::Json& json);
  bool operator==(const Origin&) const = default;
};

/// An offset for each partition, by topic.
using TopicOffsets = std::map<std::string, std::vector<int64_t>>;

base::Json encode_offsets(const TopicOffsets& offsets);
TopicOffsets decode_offsets(const base::Json& json);

/// A table's own topic, or a side topic, whose records are part of a table's sequence for some readers only.
struct TableMark {
  std::vector<int64_t> ends;   ///< For each partition, the offset after the last record that the mark covers.
  int32_t schema_version = 0;  ///< The table's shape at the mark. Zero until that is known.
  bool copying = false;
  /// The source's state for the table, as the text of a JSON object. Empty in a mark if it has not changed.
  std::string progress;
  /// The source does not capture the table now, as after it was dropped, or it is an outbox. A copy that was under way
  /// is not finished.
  bool dormant = false;
  /// The topics that the table had under its earlier names, side topics too, and where its records end in them.
  TopicOffsets continues;
  std::string side_of;   ///< Of a side topic: the table's own topic.
  std::string audience;  ///< Of a side topic: who its backfills are for. Empty for the topic of removed partitions.

  /// Null if there is none.
  [[nodiscard]] base::Json parsed_progress() const;
  bool operator==(const TableMark&) const = default;
};

struct Mark {
  enum class Kind {
    kClaim,   ///< A source starts. This record's offset is its epoch.
    kFence,   ///< Where that source found each partition's end. Records of earlier epochs from there on are void.
    kCommit,  ///< Every transaction that committed before `lsn`, and no other, is complete at these offsets.
  };

  Kind kind = Kind::kCommit;
  schemas::Epoch epoch;
  schemas::Lsn lsn;
  uint64_t copied = 0;  ///< The next ordinal for what a copy writes.
  /// Set in a checkpoint, which lists every table. Other commit marks list the tables that changed.
  std::optional<Origin> origin;
  std::map<std::string, TableMark> tables;  ///< By topic.
  base::Json source_state;                  ///< State that only the source reads. Set in a commit mark.

  /// The topic that a table has now, given a record that it wrote in `topic`.
  [[nodiscard]] const std::string& present_topic(const std::string& topic, int32_t partition, int64_t offset) const;
  bool operator==(const Mark&) const = default;
};

std::string encode_mark(const Mark& mark);
base::Result<Mark> decode_mark(std::string_view text);

/// The state that results from applying the marks in order. Reading may start anywhere: commit marks are ignored until
/// the first checkpoint.
class MarkState {
 public:
  /// Applies the record at `offset`. True if it is a valid commit mark.
  bool apply(int64_t offset, const Mark& mark);

  /// Whether a fenced source wrote the record beyond the end offsets in its successor's fence mark. Readers must skip
  /// such a record.
  [[nodiscard]] bool is_void(const std::string& topic, int32_t partition, int64_t offset, schemas::Epoch epoch) const;

  /// Nothing until a checkpoint has been applied.
  [[nodiscard]] const std::optional<Origin>& origin() const { return total_.origin; }
  /// The last valid commit mark, expanded to list every table as a checkpoint does.
  [[nodiscard]] const Mark& total() const { return total_; }
  [[nodiscard]] int64_t commit_offset() const { return commit_offset_; }
  [[nodiscard]] int64_t checkpoint_offset() const { return checkpoint_offset_; }

 private:
  void add_fence(const Mark& mark);

  schemas::Epoch newest_epoch_{-1};
  Mark total_;
  int64_t commit_offset_ = -1;
  int64_t checkpoint_offset_ = -1;
  std::vector<Mark> fences_;
};

}  // namespace stream
