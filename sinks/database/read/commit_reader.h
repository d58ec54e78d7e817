#pragma once

#include <atomic>
#include <set>

#include "schemas/masks.h"
#include "sinks/sink.h"
#include "stream/event_record.h"
#include "stream/merged_reader.h"
#include "stream/schema_store.h"

namespace sinks::database {

/// Follows one source's marks, and reads the records below them. The records up to a mark are whole transactions.
class CommitReader {
 public:
  /// A table that the sink selects, as of the last mark that was consumed.
  struct LoggedTable {
    const schemas::TableSchema* schema = nullptr;
    bool copying = false;  ///< The source is copying it, for all readers or for this sink.
    bool dormant = false;
    schemas::Masks masks;
    stream::TopicOffsets continues;  ///< As in stream::TableMark.
    int64_t rereads = 0;  ///< Rises when the source begins to copy rows whose values may have changed with no event.

    bool operator==(const LoggedTable&) const = default;
  };

  /// A topic that the sink reads: a table's, or one of its side topics.
  struct LoggedTopic {
    std::string table;             ///< The topic whose schema versions its records have.
    std::vector<int64_t> ends;     ///< End offsets. Zeros until the log has the table's schema.
    std::vector<int64_t> left_at;  ///< The records below these are of a table that has been renamed since.
    bool has_removals = false;
  };

  /// It updates `moved_at`, which must outlive it, whenever it makes progress.
  CommitReader(const stream::Client& client, const SinkSpec& spec, const std::string& source,
               std::atomic<base::Instant>& moved_at);

  /// The state after all the marks that are in the log now. It has no origin until the source has written its first
  /// mark.
  base::Result<stream::MarkState> newest();

  /// Whether the log reaches `floor`, and has the given commit mark at `offset`, as far as retention lets it check. A
  /// log that was restored from a backup may have another mark there. Call it before seek().
  base::Result<bool> has_mark(int64_t offset, int64_t floor, uint32_t generation, schemas::Lsn lsn);

  /// For a target that computes generated columns itself. Call it before seek().
  void leave_out_computed_columns() { leaves_out_computed_ = true; }

  /// Call once, before the rest. It goes on after the mark at that offset.
  base::Result<> seek(int64_t mark_offset);

  /// Consumes enough marks for one step, waiting up to `timeout` for the first. False if there is nothing new.
  base::Result<bool> advance(base::Millis timeout);
  /// Consumes the marks up to that offset, which must exist.
  base::Result<> reach(int64_t mark_offset);

  /// Negative until a mark has been consumed.
  [[nodiscard]] int64_t mark_offset() const { return marks_.commit_offset(); }
  [[nodiscard]] schemas::Lsn lsn() const { return marks_.total().lsn; }
  [[nodiscard]] uint32_t generation() const { return marks_.origin() ? marks_.origin()->generation : 0; }
  [[nodiscard]] const std::optional<stream::Origin>& origin() const { return marks_.origin(); }
  /// By topic.
  [[nodiscard]] const std::map<std::string, LoggedTable>& tables() const { return tables_; }

  [[nodiscard]] const std::map<std::string, LoggedTopic>& topics() const { return topics_; }
  /// Rises when a table comes or goes, or gets another schema.
  [[nodiscard]] int64_t tables_revision() const { return tables_revision_; }
  /// The keys of tables() and topics() whose entries have changed since the last call.
  std::set<std::string> take_changed() { return std::exchange(changed_, {}); }
  /// The present topic of the table that a record is of, and those of all the records in a range.
  [[nodiscard]] const std::string& table_of(const std::string& topic, int32_t partition, int64_t offset) const;
  [[nodiscard]] std::vector<std::string> tables_of(const stream::MergedReader::Range& range) const;
  /// The side topic with this sink's backfills of a table.
  [[nodiscard]] std::string backfill_topic(const std::string& table) const;
  /// A version of a table, with the names that it gets later too. It lives as long as the reader.
  base::Result<const schemas::TableSchema*> version(const std::string& topic, int32_t number);

  base::Result<> read(std::span<const stream::MergedReader::Range> ranges);
  /// The next record of those ranges. Null after the last.
  base::Result<const stream::MergedReader::Record*> next();

  /// When the changes that next() has given since read() were committed, in Unix milliseconds, and how many each
  /// time stands for. Copied rows are left out.
  std::vector<std::pair<int64_t, uint64_t>> take_commit_times() { return commit_times_.take(); }

  [[nodiscard]] stream::SchemaStore& schemas() { return *schemas_; }
  [[nodiscard]] const stream::Client& client() const { return client_; }

 private:
  base::Result<> fold_marks(int64_t last_offset);
  /// Updates the topic's entries from the marks, if the sink reads it. Returns how many new records it has.
  base::Result<int64_t> include(const std::string& topic);
  base::Result<int64_t> include_table(const std::string& topic, const stream::TableMark& mark);
  int64_t include_topic(const std::string& topic);
  void update_copying(const std::string& table);
  /// Whether the next mark has arrived, and is in `upcoming_`.
  base::Result<bool> look_ahead(base::Millis timeout);
  [[nodiscard]] bool upcoming_changes_schema() const;
  /// Gives how many records the mark adds.
  base::Result<int64_t> take_upcoming();

  const SinkSpec spec_;
  const std::string source_;
  std::atomic<base::Instant>& moved_at_;
  uint64_t records_given_ = 0;
  const stream::Client client_;
  std::optional<stream::SchemaStore> schemas_;
  bool leaves_out_computed_ = false;
  std::unique_ptr<stream::Reader> mark_stream_;
  std::optional<std::pair<int64_t, stream::Mark>> upcoming_;
  stream::MarkState marks_;
  std::optional<int64_t> folded_to_;
  stream::MergedReader merged_;
  stream::CommitTimes commit_times_;
  std::map<std::string, LoggedTable> tables_;
  std::map<std::string, LoggedTopic> topics_;
  std::map<const schemas::TableSchema*, schemas::TableSchema> versions_;
  std::map<const LoggedTable*, size_t> progress_hashes_;  ///< Of the progress that its masks are from.
  std::set<std::string> changed_;
  int64_t tables_revision_ = 0;
};

}  // namespace sinks::database
