#pragma once

#include "stream/rdkafka/handle.h"

namespace bench {

inline constexpr int32_t kPartitions = 6;
inline constexpr int64_t kRecordBytes = 1000;

/// An idempotent librdkafka producer that writes to all partitions of one topic in turn. It throws on any failure.
class Producer {
 public:
  /// Without a transactional id it is a plain producer. It has written one record to each partition when this returns.
  Producer(const std::string& brokers, const std::string& topic, const std::string& transactional_id = "");

  void begin();
  /// Returns once all are acknowledged.
  void write(int64_t records);
  void commit();

  [[nodiscard]] int64_t written() const { return written_; }

 private:
  std::string value_;
  int64_t written_ = 0;
  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  stream::rdkafka::Owned<rd_kafka_t> handle_;
  stream::rdkafka::Owned<rd_kafka_topic_t> topic_;
};

}  // namespace bench
