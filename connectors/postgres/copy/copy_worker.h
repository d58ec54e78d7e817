#pragma once

#include <atomic>

#include "base/tasks/async.h"
#include "connectors/copy/throttle.h"
#include "connectors/postgres/copy/chunk.h"
#include "connectors/postgres/copy/table_reader.h"
#include "connectors/postgres/tables/source_database.h"

namespace connectors::postgres {

struct CopyRequest {
  enum class Task {
    kPrepare,  ///< Only a snapshot, to find the point in the stream where the table has its scanned shape.
    kRange,
    kWanted,
    kWhole,  ///< The first rows of a keyless table. Its snapshot stays until the last.
    kMore,   ///< The next of those.
  };

  Task task = Task::kPrepare;
  TableFacts facts;
  std::vector<Xid> must_see;  ///< Transactions that the stream has brought already.
  KeyRange range;
  PartitionChanges only;  ///< As in TableReader::query_range().
  std::set<KeyValues> wanted;
  Throttle::Load limit;
  size_t max_parts = 0;  ///< If not zero, measure the table, and split a large one's range into up to this many.
};

struct CopyResult {
  std::optional<TableReader::Obstacle> obstacle;  ///< If set, nothing else is.
  Snapshot snapshot;
  RowBlock block;  ///< As events have them.
  Throttle::Load load;
  bool more = false;
  KeyValues cursor;        ///< The last key that was read.
  TableReader::Plan plan;  ///< If that splits the range, the rows are of its first part.
};

/// Reads for the copy on a thread and a connection of its own, one request at a time.
class CopyWorker {
 public:
  /// `database` must outlive it.
  explicit CopyWorker(const SourceDatabase& database) : database_(database) {}
  ~CopyWorker() { cancel(); }

  void start(CopyRequest request);
  [[nodiscard]] bool is_reading() const { return result_.valid(); }
  /// Nothing until the request is done.
  std::optional<base::Result<CopyResult>> collect();
  /// Drops the request and the connection, with any snapshot that it holds.
  void cancel();

  [[nodiscard]] int backend_pid() const { return backend_pid_; }

 private:
  base::Result<CopyResult> execute(CopyRequest& request);
  base::Result<> take_snapshot(const CopyRequest& request, CopyResult& result);
  base::Result<> read_rows(const CopyRequest& request, CopyResult& result);

  const SourceDatabase& database_;
  std::stop_source stop_;
  std::unique_ptr<TableReader> reader_;
  std::atomic<int> backend_pid_ = 0;
  base::Async<base::Result<CopyResult>> result_;
};

}  // namespace connectors::postgres
