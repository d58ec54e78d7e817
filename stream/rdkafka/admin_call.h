#pragma once

#include "stream/rdkafka/client.h"

/// What the source files of the admin clients share. Nothing else includes this.
namespace stream {

using AdminEvent = std::unique_ptr<rd_kafka_event_t, void (*)(rd_kafka_event_t*)>;
using AdminSend = std::function<void(const rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;

/// Sends one admin request and waits for its result. `action` completes "cannot ...".
base::Result<AdminEvent> exchange(rd_kafka_t* client, int timeout_ms, std::string_view action, const AdminSend& send);

/// Like failure(), but in the broker's own words if it sent any.
base::Failure refusal(rd_kafka_resp_err_t code, const char* reason, std::string_view action);

using ClusterMetadata = std::unique_ptr<const rd_kafka_metadata_t, void (*)(const rd_kafka_metadata_t*)>;

/// Of all topics, so that asking never creates one.
base::Result<ClusterMetadata> fetch_metadata(rd_kafka_t* client, int timeout_ms);

/// See Admin::offsets_at().
base::Result<Offsets> look_up_offsets(rd_kafka_t* client, int timeout_ms, const Offsets& times);

}  // namespace stream
