#pragma once

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/types.h"

namespace stream {

/// Asks whether a topic exists, which is cheap however many there are. Thread-safe.
class TopicProbe {
 public:
  static base::Result<TopicProbe> connect(const Cluster& cluster);

  base::Result<bool> exists(const std::string& name, base::Millis timeout = base::Seconds(5)) const;

 private:
  explicit TopicProbe(Owned<rd_kafka_s> client) : client_(std::move(client)) {}

  Owned<rd_kafka_s> client_;
};

}  // namespace stream
