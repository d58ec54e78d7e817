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

  /// Starts on these ranges. It is cheapest if each follows the last one of its partition. `partitions` is how many
  /// there may be in all, which share the memory for prefetching.
  base::Result<> start(std::span<const Range> ranges, size_t partitions);

  /// The next record, valid until the next call. Null after the last.
  base::Result<const Record*> next();

  /// Call between ranges. If there has been none for a while, it stops fetching until the next.
  void pause_if_idle();

 private:
  struct Cursor {
    std::unique_ptr<Reader> reader;
    const TopicPartition* place = nullptr;
    int64_t next = 0;
    int64_t end = 0;
    Record head;
  };

  /// Moves to the range's next record that is not void, and pushes the cursor on the heap if there is one.
  base::Result<> advance(Cursor& cursor);

  const Client client_;
  const MarkState& marks_;
  size_t sized_for_ = 0;
  std::map<TopicPartition, Cursor> cursors_;
  std::vector<Cursor*> heap_;
  Cursor* taken_ = nullptr;
  bool was_used_ = false;  ///< Since pause_if_idle().
  base::Instant used_at_;
};

}  // namespace stream
