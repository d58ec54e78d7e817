#pragma once

#include "stream/client/client.h"
#include "stream/marks.h"

namespace stream {

/// Reads ranges of many partitions as one sequence in order of position, holding a bounded amount of each.
class MergedReader {
 public:
  struct Range {
    TopicPartition partition;
    int64_t start = 0;
    int64_t end = 0;
  };

  struct Record {
    const std::string* topic = nullptr;
    Message message;
    schemas::Stamp stamp;
  };

  /// `marks` tells which records are void, and must outlive the reader.
  MergedReader(Client client, const MarkState& marks) : client_(std::move(client)), marks_(marks) {}

  /// Starts on these ranges. It is cheapest if each follows the last one of its partition.
  base::Result<> start(std::span<const Range> ranges);

  /// The next record, valid until the next call. Null after the last.
  base::Result<const Record*> next();

  /// Call between ranges. It stops fetching the partitions that have had none for a while.
  void pause_if_idle();

 private:
  struct Cursor {
    std::unique_ptr<Reader> reader;
    const TopicPartition* place = nullptr;
    int64_t next = 0;
    int64_t end = 0;
    Record head;
    size_t prefetch_bytes = 0;
    base::Instant used_at;
  };

  /// Moves to the range's next record that is not void, and pushes the cursor on the heap if there is one.
  base::Result<> advance(Cursor& cursor);

  const Client client_;
  const MarkState& marks_;
  std::map<TopicPartition, Cursor> cursors_;
  std::vector<Cursor*> heap_;
  Cursor* taken_ = nullptr;
  std::vector<Cursor*> started_;  ///< Since pause_if_idle().
};

}  // namespace stream
