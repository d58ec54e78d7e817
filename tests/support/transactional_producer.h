#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <string>
#include <vector>

namespace support {

/// An application's librdkafka producer with a transactional id. Each call throws if it fails.
class TransactionalProducer {
 public:
  TransactionalProducer(const std::string& brokers, const std::string& id);

  /// Begins a transaction, and returns once the values are in partition 0 of the topic.
  void begin(const std::string& topic, const std::vector<std::string>& values);
  void commit();
  void abort();

 private:
  std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)> handle_{nullptr, rd_kafka_destroy};
};

}  // namespace support
