#pragma once

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/types.h"

/// The changes to a topic that only a person makes. Each blocks for up to `timeout`.
namespace stream {

base::Result<> delete_topic(const Cluster& cluster, base::Millis timeout, const std::string& topic);
/// `partitions` is how many it is to have in all.
base::Result<> grow_topic(const Cluster& cluster, base::Millis timeout, const std::string& topic, int32_t partitions);

}  // namespace stream
