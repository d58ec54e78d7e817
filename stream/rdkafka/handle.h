#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <span>

#include "base/clock.h"
#include "base/result.h"
#include "stream/client/message.h"
#include "stream/client/ready_signal.h"
#include "stream/client/types.h"

/// The backend for an outside cluster, which may be any that speaks Kafka's protocol. This file has what its parts
/// share: librdkafka's client handles, its errors and its lists.
namespace stream::rdkafka {

/// librdkafka searches its list of partitions for each answer, so its time grows with the square of their number.
inline constexpr size_t kPartitionsPerLookUp = 256;

struct Endpoint {
  std::string brokers;
  /// The user's settings for every handle, such as those of TLS and SASL. They hold secrets.
  Settings settings;
};

struct Release {
  void operator()(rd_kafka_t* client) const { rd_kafka_destroy(client); }
  void operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }
  void operator()(rd_kafka_queue_t* queue) const { rd_kafka_queue_destroy(queue); }
  void operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }
  void operator()(rd_kafka_event_t* event) const { rd_kafka_event_destroy(event); }
  void operator()(rd_kafka_topic_partition_list_t* list) const { rd_kafka_topic_partition_list_destroy(list); }
  void operator()(const rd_kafka_metadata_t* metadata) const { rd_kafka_metadata_destroy(metadata); }
};

template <typename T>
using Owned = std::unique_ptr<T, Release>;

/// A handle has a thread of its own, and one for each broker. `settings` go on top of those that all our handles share,
/// and the user's on top of both. `prepare` may set callbacks.
base::Result<Owned<rd_kafka_t>> make_handle(rd_kafka_type_t type, const Endpoint& endpoint, const Settings& settings,
                                            const std::function<void(rd_kafka_conf_t*)>& prepare = {});

/// Has `signal` raised whenever the queue stops being empty. Null turns that off, which must be done before either
/// goes. We wait on the signal and not in librdkafka, whose waits grow longer when the wall clock is set back.
void signal_when_ready(rd_kafka_queue_t* queue, ReadySignal* signal);

/// `action` completes "cannot ...". The error is transient unless only a person can remove its cause.
base::Failure failure(rd_kafka_resp_err_t code, std::string_view action);

/// Whether a message is in fact the news that its partition no longer holds the next record.
bool is_out_of_range(const rd_kafka_message_t& message);
/// For a message that is in fact an error.
base::Failure read_failure(const rd_kafka_message_t& message);

TopicPartition partition_of(const rd_kafka_message_t& message);

/// Copies records, so that they can outlive their handle.
std::shared_ptr<const RecordBatch> copy_records(std::span<const Owned<rd_kafka_message_t>> messages);

using PartitionList = Owned<rd_kafka_topic_partition_list_t>;

PartitionList make_list(const Offsets& offsets = {});

inline std::span<rd_kafka_topic_partition_t> entries(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}

/// Leaves out the partitions that have no offset.
Commits commits_in(const rd_kafka_topic_partition_list_t& list);

inline int milliseconds_of(base::Millis duration) { return static_cast<int>(duration.count()); }

}  // namespace stream::rdkafka
