#pragma once

#include "stream/client/backend.h"
#include "stream/rdkafka/handle.h"

namespace stream::rdkafka {

/// A BatchSender with a handle of its own.
base::Result<std::unique_ptr<BatchSender>> open_batch_sender(const Endpoint& endpoint, OnReady on_ready);

}  // namespace stream::rdkafka
