#pragma once

#include "broker/protocol/group_messages.h"

/// The messages that run transactions, and those by which operators inspect and abort them.
namespace broker {

/// The error for a producer that has been replaced. Versions before `since` call it by another name.
inline ErrorCode for_version(ErrorCode error, int16_t version, int16_t since) {
  return error == ErrorCode::kProducerFenced && version < since ? ErrorCode::kInvalidProducerEpoch : error;
}

struct PartitionError {
  int32_t index = 0;
  ErrorCode error{};
  void fields(auto& io) { io(index, error); }
};

/// Also the response to TxnOffsetCommit.
struct AddPartitionsToTxnResponse {
  int32_t throttle_time_ms = 0;
  std::vector<PerTopic<PartitionError>> topics;

  void fields(auto& io) { io(throttle_time_ms, topics); }
};

struct AddPartitionsToTxnRequest {
  /// Later versions are for Kafka's brokers among themselves.
  static constexpr ApiSpec kApi{24, 0, 3, 3};
  using Response = AddPartitionsToTxnResponse;

  std::string transactional_id;
  ProducerEpoch producer;
  std::vector<PerTopic<int32_t>> topics;

  void fields(auto& io) { io(transactional_id, producer.id, producer.epoch, topics); }
};

struct AddOffsetsToTxnResponse {
  int32_t throttle_time_ms = 0;
  ErrorCode error{};

  void fields(auto& io) { io(throttle_time_ms, error); }
};

struct AddOffsetsToTxnRequest {
  static constexpr ApiSpec kApi{25, 0, 4, 3};
  using Response = AddOffsetsToTxnResponse;

  std::string transactional_id;
  ProducerEpoch producer;
  std::string group_id;

  void fields(auto& io) { io(transactional_id, producer.id, producer.epoch, group_id); }
};

struct EndTxnResponse {
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  ProducerEpoch producer;

  void fields(auto& io) {
    io(throttle_time_ms, error);
    io.since(5, producer.id, producer.epoch);
  }
};

struct EndTxnRequest {
  static constexpr ApiSpec kApi{26, 0, 5, 3};
  using Response = EndTxnResponse;

  std::string transactional_id;
  ProducerEpoch producer;
  bool commits = false;

  void fields(auto& io) { io(transactional_id, producer.id, producer.epoch, commits); }
};

struct TxnOffsetCommitRequest {
  static constexpr ApiSpec kApi{28, 0, 5, 3};
  using Response = AddPartitionsToTxnResponse;

  struct Partition {
    int32_t index = 0;
    Offset offset;
    LeaderEpoch leader_epoch = kNoLeaderEpoch;
    std::string metadata;

    void fields(auto& io) {
      io(index, offset);
      io.since(2, leader_epoch);
      io(metadata);
    }
  };
  std::string transactional_id;
  std::string group_id;
  ProducerEpoch producer;
  MemberClaim claim;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) {
    io(transactional_id, group_id, producer.id, producer.epoch);
    io.since(3, claim.generation, claim.member_id, claim.instance_id);
    io(topics);
  }
};

struct WriteTxnMarkersResponse {
  struct Marker {
    int64_t producer_id = -1;
    std::vector<PerTopic<PartitionError>> topics;
    void fields(auto& io) { io(producer_id, topics); }
  };
  std::vector<Marker> markers;

  void fields(auto& io) { io(markers); }
};

struct WriteTxnMarkersRequest {
  static constexpr ApiSpec kApi{27, 0, 1, 1};
  using Response = WriteTxnMarkersResponse;

  struct Marker {
    ProducerEpoch producer;
    bool commits = false;
    std::vector<PerTopic<int32_t>> topics;
    int32_t coordinator_epoch = -1;
    void fields(auto& io) { io(producer.id, producer.epoch, commits, topics, coordinator_epoch); }
  };
  std::vector<Marker> markers;

  void fields(auto& io) { io(markers); }
};

struct DescribeProducersResponse {
  struct Producer {
    int64_t id = -1;
    int32_t epoch = -1;
    int32_t last_sequence = -1;
    int64_t last_timestamp = kNoTimestamp;
    int32_t coordinator_epoch = -1;
    Offset open_since = kNoOffset;
    void fields(auto& io) { io(id, epoch, last_sequence, last_timestamp, coordinator_epoch, open_since); }
  };
  struct Partition {
    int32_t index = 0;
    ErrorCode error{};
    std::optional<std::string> message;
    std::vector<Producer> producers;
    void fields(auto& io) { io(index, error, message, producers); }
  };
  int32_t throttle_time_ms = 0;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) { io(throttle_time_ms, topics); }
};

struct DescribeProducersRequest {
  static constexpr ApiSpec kApi{61, 0, 0, 0};
  using Response = DescribeProducersResponse;

  std::vector<PerTopic<int32_t>> topics;

  void fields(auto& io) { io(topics); }
};

struct DescribeTransactionsResponse {
  struct Transaction {
    ErrorCode error{};
    std::string transactional_id;
    std::string state;
    int32_t timeout_ms = 0;
    int64_t started_at_ms = 0;
    ProducerEpoch producer{0, 0};
    std::vector<PerTopic<int32_t>> topics;

    void fields(auto& io) {
      io(error, transactional_id, state, timeout_ms, started_at_ms, producer.id, producer.epoch, topics);
    }
  };
  int32_t throttle_time_ms = 0;
  std::vector<Transaction> transactions;

  void fields(auto& io) { io(throttle_time_ms, transactions); }
};

struct DescribeTransactionsRequest {
  static constexpr ApiSpec kApi{65, 0, 0, 0};
  using Response = DescribeTransactionsResponse;

  std::vector<std::string> transactional_ids;

  void fields(auto& io) { io(transactional_ids); }
};

struct ListTransactionsResponse {
  struct Transaction {
    std::string transactional_id;
    int64_t producer_id = -1;
    std::string state;
    void fields(auto& io) { io(transactional_id, producer_id, state); }
  };
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  std::vector<std::string> unknown_states;
  std::vector<Transaction> transactions;

  void fields(auto& io) { io(throttle_time_ms, error, unknown_states, transactions); }
};

struct ListTransactionsRequest {
  static constexpr ApiSpec kApi{66, 0, 1, 0};
  using Response = ListTransactionsResponse;

  std::vector<std::string> states;
  std::vector<int64_t> producer_ids;
  int64_t open_longer_than_ms = -1;

  void fields(auto& io) {
    io(states, producer_ids);
    io.since(1, open_longer_than_ms);
  }
};

}  // namespace broker
