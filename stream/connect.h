#pragma once

#include "stream/client/client.h"

namespace stream {

/// A client of the cluster at `brokers`, which is HOST:PORT,... and may be Apache Kafka. It goes through librdkafka,
/// with these settings on top of the user's others, and connects when it is first used.
///
/// A node reaches its own cluster without librdkafka: see native/native_backend.h.
Client outside_client(std::string brokers, Settings settings = {});

}  // namespace stream
