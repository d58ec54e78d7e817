#pragma once

#include "broker/ids.h"
#include "broker/protocol/codec.h"
#include "broker/protocol/errors.h"

/// The messages that write, read and trim partitions.
namespace broker {

enum class Isolation : int8_t { kReadUncommitted, kReadCommitted };

struct ProduceResponse {
  struct RecordError {
    int32_t batch_index = 0;
    std::optional<std::string> message;
    void fields(auto& io) { io(batch_index, message); }
  };
  struct Partition {
    int32_t index = 0;
    ErrorCode error{};
    Offset base_offset = kNoOffset;
    int64_t log_append_time_ms = kNoTimestamp;
    Offset log_start_offset = kNoOffset;
    std::vector<RecordError> record_errors;
    std::optional<std::string> message;

    void fields(auto& io) {
      io(index, error, base_offset);
      io.since(2, log_append_time_ms);
      io.since(5, log_start_offset);
      io.since(8, record_errors, message);
    }
  };
  std::vector<PerTopic<Partition>> topics;
  int32_t throttle_time_ms = 0;

  void fields(auto& io) {
    io(topics);
    io.since(1, throttle_time_ms);
  }
};

struct ProduceRequest {
  /// Versions before 3 carry older record formats, which are refused. librdkafka compresses only if they are listed.
  static constexpr ApiSpec kApi{0, 0, 12, 9};
  using Response = ProduceResponse;

  struct Partition {
    int32_t index = 0;
    Records records;
    void fields(auto& io) { io(index, records); }
  };
  std::optional<std::string> transactional_id;
  int16_t acks = -1;
  int32_t timeout_ms = 0;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) {
    io.since(3, transactional_id);
    io(acks, timeout_ms, topics);
  }
};

struct FetchResponse {
  struct AbortedTransaction {
    int64_t producer_id = 0;
    Offset first_offset;
    void fields(auto& io) { io(producer_id, first_offset); }
  };
  struct Partition {
    int32_t index = 0;
    ErrorCode error{};
    Offset high_watermark = kNoOffset;
    Offset last_stable_offset = kNoOffset;
    Offset log_start_offset = kNoOffset;
    std::optional<std::vector<AbortedTransaction>> aborted_transactions;
    NodeId preferred_read_replica{-1};
    Records records;

    void fields(auto& io) {
      io(index, error, high_watermark, last_stable_offset);
      io.since(5, log_start_offset);
      io(aborted_transactions);
      io.since(11, preferred_read_replica);
      io(records);
    }
  };
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  int32_t session_id = 0;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) {
    io(throttle_time_ms);
    io.since(7, error, session_id);
    io(topics);
  }
};

struct FetchRequest {
  static constexpr ApiSpec kApi{1, 4, 12, 12};
  using Response = FetchResponse;

  struct Partition {
    int32_t index = 0;
    LeaderEpoch current_leader_epoch = kNoLeaderEpoch;
    Offset fetch_offset;
    LeaderEpoch last_fetched_epoch = kNoLeaderEpoch;
    Offset log_start_offset = kNoOffset;
    int32_t max_bytes = 0;

    void fields(auto& io) {
      io(index);
      io.since(9, current_leader_epoch);
      io(fetch_offset);
      io.since(12, last_fetched_epoch);
      io.since(5, log_start_offset);
      io(max_bytes);
    }
  };
  NodeId replica_id{-1};
  int32_t max_wait_ms = 0;
  int32_t min_bytes = 0;
  int32_t max_bytes = INT32_MAX;
  Isolation isolation_level{};
  int32_t session_id = 0;
  int32_t session_epoch = -1;
  std::vector<PerTopic<Partition>> topics;
  std::vector<PerTopic<int32_t>> forgotten_topics;
  std::string rack_id;

  void fields(auto& io) {
    io(replica_id, max_wait_ms, min_bytes, max_bytes, isolation_level);
    io.since(7, session_id, session_epoch);
    io(topics);
    io.since(7, forgotten_topics);
    io.since(11, rack_id);
  }
};

struct ListOffsetsResponse {
  struct Partition {
    int32_t index = 0;
    ErrorCode error{};
    std::vector<Offset> old_style_offsets;
    int64_t timestamp = kNoTimestamp;
    Offset offset = kNoOffset;
    LeaderEpoch leader_epoch = kNoLeaderEpoch;

    void fields(auto& io) {
      io(index, error);
      io.until(0, old_style_offsets);
      io.since(1, timestamp, offset);
      io.since(4, leader_epoch);
    }
  };
  int32_t throttle_time_ms = 0;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) {
    io.since(2, throttle_time_ms);
    io(topics);
  }
};

struct ListOffsetsRequest {
  static constexpr ApiSpec kApi{2, 0, 7, 6};
  using Response = ListOffsetsResponse;

  static constexpr int64_t kLatest = -1;
  static constexpr int64_t kEarliest = -2;
  static constexpr int64_t kMaxTimestamp = -3;

  struct Partition {
    int32_t index = 0;
    LeaderEpoch current_leader_epoch = kNoLeaderEpoch;
    int64_t timestamp = kLatest;
    int32_t max_offsets = 1;

    void fields(auto& io) {
      io(index);
      io.since(4, current_leader_epoch);
      io(timestamp);
      io.until(0, max_offsets);
    }
  };
  NodeId replica_id{-1};
  Isolation isolation_level{};
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) {
    io(replica_id);
    io.since(2, isolation_level);
    io(topics);
  }
};

struct DeleteRecordsResponse {
  struct Partition {
    int32_t index = 0;
    Offset low_watermark = kNoOffset;
    ErrorCode error{};
    void fields(auto& io) { io(index, low_watermark, error); }
  };
  int32_t throttle_time_ms = 0;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) { io(throttle_time_ms, topics); }
};

struct DeleteRecordsRequest {
  static constexpr ApiSpec kApi{21, 0, 2, 2};
  using Response = DeleteRecordsResponse;

  struct Partition {
    int32_t index = 0;
    Offset before;  ///< -1 stands for the high watermark.
    void fields(auto& io) { io(index, before); }
  };
  std::vector<PerTopic<Partition>> topics;
  int32_t timeout_ms = 0;

  void fields(auto& io) { io(topics, timeout_ms); }
};

struct InitProducerIdResponse {
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  int64_t producer_id = -1;
  int16_t producer_epoch = -1;

  void fields(auto& io) { io(throttle_time_ms, error, producer_id, producer_epoch); }
};

struct InitProducerIdRequest {
  static constexpr ApiSpec kApi{22, 0, 5, 2};
  using Response = InitProducerIdResponse;

  std::optional<std::string> transactional_id;
  int32_t transaction_timeout_ms = 0;
  int64_t producer_id = -1;
  int16_t producer_epoch = -1;

  void fields(auto& io) {
    io(transactional_id, transaction_timeout_ms);
    io.since(3, producer_id, producer_epoch);
  }
};

struct OffsetForLeaderEpochResponse {
  struct Partition {
    ErrorCode error{};
    int32_t index = 0;
    LeaderEpoch leader_epoch = kNoLeaderEpoch;
    Offset end_offset = kNoOffset;
    void fields(auto& io) { io(error, index, leader_epoch, end_offset); }
  };
  int32_t throttle_time_ms = 0;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) { io(throttle_time_ms, topics); }
};

struct OffsetForLeaderEpochRequest {
  static constexpr ApiSpec kApi{23, 2, 4, 4};
  using Response = OffsetForLeaderEpochResponse;

  struct Partition {
    int32_t index = 0;
    LeaderEpoch current_leader_epoch = kNoLeaderEpoch;
    LeaderEpoch leader_epoch;
    void fields(auto& io) { io(index, current_leader_epoch, leader_epoch); }
  };
  NodeId replica_id{-2};
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) {
    io.since(3, replica_id);
    io(topics);
  }
};

}  // namespace broker
