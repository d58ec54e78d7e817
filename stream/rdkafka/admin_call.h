#pragma once

#include "stream/rdkafka/handle.h"

namespace stream::rdkafka {

using AdminEvent = Owned<rd_kafka_event_t>;
using AdminSend = std::function<void(const rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;

/// Sends one admin request and waits for its result. `action` completes "cannot ...".
base::Result<AdminEvent> exchange(rd_kafka_t* client, base::Millis timeout, std::string_view action,
                                  const AdminSend& send);

/// Like failure(), but in the broker's own words if it sent any.
base::Failure refusal(rd_kafka_resp_err_t code, const char* reason, std::string_view action);

/// Of one topic, or of all if `topic` is null.
base::Result<Owned<const rd_kafka_metadata_t>> fetch_metadata(rd_kafka_t* client, rd_kafka_topic_t* topic,
                                                              base::Millis timeout);

/// See Backend::list_offsets().
base::Result<Offsets> look_up_offsets(rd_kafka_t* client, const Offsets& times, base::Millis timeout);

}  // namespace stream::rdkafka
