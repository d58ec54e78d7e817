#include "schemas/record.h"

#include <librdkafka/rdkafka.h>

namespace schemas {

int32_t partition_for(std::string_view key, int32_t partitions) {
  return rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), partitions, nullptr, nullptr);
}

}  // namespace schemas
