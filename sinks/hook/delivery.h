#pragma once

#include "base/kafka/types.h"

namespace sinks::hook {

/// One event on its way to an endpoint.
struct Delivery {
  base::kafka::TopicPartition partition;
  int64_t offset = 0;
  std::string key;  ///< Deliveries with the same partition and key go one after another.
  std::string id;
  std::string body;
};

}  // namespace sinks::hook
