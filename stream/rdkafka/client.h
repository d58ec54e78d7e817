#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <span>

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/types.h"

/// What the wrapper's own source files share. Nothing else includes this.
namespace stream {

inline constexpr int kRequestTimeoutMs = 5000;
/// librdkafka searches its list of partitions for each answer, so its time grows with the square of their number.
inline constexpr size_t kPartitionsPerLookUp = 256;

/// `settings` go on top of those that all our clients share, and the user's on top of both. `prepare` may set
/// callbacks.
base::Result<Owned<rd_kafka_t>> make_client(rd_kafka_type_t type, const Cluster& cluster, const Settings& settings,
                                            const std::function<void(rd_kafka_conf_t*)>& prepare = {});

/// The largest record that a client of type RD_KAFKA_PRODUCER sends.
int64_t record_limit(rd_kafka_t* producer);

/// `action` completes "cannot ...". The error is transient unless only a person can mend it.
base::Failure failure(rd_kafka_resp_err_t code, std::string_view action);

/// Takes what a consume call returned: a record, nothing, or an error in a record's clothes.
base::Result<Message> checked(rd_kafka_message_t* raw);

using PartitionList = std::unique_ptr<rd_kafka_topic_partition_list_t, void (*)(rd_kafka_topic_partition_list_t*)>;

PartitionList make_list(const Offsets& offsets = {});

inline std::span<rd_kafka_topic_partition_t> entries(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}

}  // namespace stream
