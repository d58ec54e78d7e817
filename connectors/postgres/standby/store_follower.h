#pragma once

#include "connectors/postgres/tables/table_progress.h"
#include "schemas/formats/registry.h"
#include "stream/merged_reader.h"

namespace connectors::postgres {

/// Brings a row store up to date from the source's topics, from one mark to a later one. Every event has the new row,
/// so the store ends up as the source's is. A table whose rows are not all in the log is flagged as incomplete, and a
/// backfill completes it. For one thread.
class StoreFollower {
 public:
  /// `store` must outlive it. `newest` is the state after the last mark, whose receipt the store was opened with. A
  /// store that the log no longer continues is emptied.
  static base::Result<std::unique_ptr<StoreFollower>> open(const stream::Client& client, const std::string& source,
                                                           RowStore& store, const stream::MarkState& newest);
  /// Follows up to `newest`, for a source that is about to start.
  static base::Result<> catch_up(const stream::Client& client, const std::string& source, RowStore& store,
                                 const stream::MarkState& newest, const std::stop_token& stop);

  /// Applies some of the marks up to `last_mark` that have arrived, waiting up to `timeout` for the first. False if
  /// there was none.
  base::Result<bool> step(base::Millis timeout, int64_t last_mark = INT64_MAX);
  /// Asks the source for the rows of incomplete tables, and has stale rows erased. Call it every second or so.
  base::Result<> maintain();

  /// Whether it has reached the mark that was the newest at the start, and has every table's rows.
  [[nodiscard]] bool is_current() const { return marks_.commit_offset() >= opened_at_ && store_.incomplete().empty(); }

 private:
  struct FollowedTable {
    RowStoreState state;
    RowStore::TableId id = 0;
    int64_t backfilled = -1;  ///< The last request of a standby that the source has met.
  };
  /// How often a table has called for a fill and a purge, and when we last asked for its rows.
  struct Counts {
    int64_t fills = 0;
    int64_t purges = 0;
    std::optional<int64_t> request;
  };

  StoreFollower(stream::Client client, std::string source, RowStore& store)
      : client_(std::move(client)), source_(std::move(source)), store_(store), merged_(client_, marks_) {}

  base::Result<> start(const stream::MarkState& newest);
  /// False if the log does not have the store's checkpoint, or has lost records that follow it.
  base::Result<bool> resume(const stream::Offsets& earliest);
  base::Result<> start_over(const stream::Mark& newest, const stream::Offsets& earliest);
  /// For records that cannot be read: it goes on from here with no rows.
  base::Result<> skip_all(const base::Error& error);
  void take_progress(const std::string& topic, const base::Json& progress);
  base::Result<> apply(const std::set<std::string>& topics);
  base::Result<> apply(const stream::MergedReader::Record& record);
  /// Where the next record of a partition is.
  base::Result<int64_t*> next_offset(const stream::TopicPartition& partition);
  /// The topic whose schemas the records of `topic` have. Empty if they are not for row stores.
  [[nodiscard]] static std::string schema_topic(const std::string& topic, const stream::TableMark& mark);

  const stream::Client client_;
  const std::string source_;
  RowStore& store_;
  int64_t opened_at_ = -1;
  std::optional<stream::SchemaStore> schemas_;
  std::unique_ptr<stream::Reader> mark_reader_;
  stream::MarkState marks_;
  stream::MergedReader merged_;
  stream::Offsets next_;
  std::map<std::string, FollowedTable> tables_;  ///< By topic.
  std::set<std::string> left_topics_;            ///< Those that some table has left for another.
  std::map<RowStore::TableId, Counts> counts_;
  std::map<RowStore::TableId, int64_t> purging_;  ///< With their counts.
  schemas::AnyFormatDecoder decoder_;
  base::Arena arena_;
  std::string key_;
};

}  // namespace connectors::postgres
