#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/log/epoch_history.h"
#include "broker/log/producers.h"
#include "broker/log/segment.h"

namespace broker {

/// How far compaction has come in one log.
struct CompactionProgress {
  /// Compaction had removed all other records of the keys of the tombstones below `offset` by `since_ms`.
  struct TombstoneMark {
    Offset offset;
    int64_t since_ms = 0;
    void fields(auto& io) { io(offset, since_ms); }
  };

  Offset clean_until;
  std::vector<TombstoneMark> tombstones;

  void fields(auto& io) { io(clean_until, tombstones); }
};

/// What a log knows besides its segments.
struct LogState {
  Offset start_offset;
  Producers producers;
  EpochHistory epochs;
  CompactionProgress compaction;
  TransactionIndex transactions;  ///< Stored after the rest of a checkpoint, from version 2 on.

  void appended(const Batch& batch, int64_t now_ms) {
    producers.appended(batch.header, now_ms);
    transactions.appended(batch, now_ms);
  }
  void fields(auto& io) { io(start_offset, producers, epochs, compaction); }
};

/// A log's state at a point up to which it is durable. Recovery reads only what was appended since.
struct Checkpoint {
  static constexpr std::string_view kFileName = "checkpoint";

  std::vector<SegmentSummary> segments;
  LogState state;

  static base::Result<Checkpoint> decode(std::string_view bytes, const std::string& path);
  [[nodiscard]] std::string encode() &&;
};

}  // namespace broker
