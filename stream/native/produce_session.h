#pragma once

#include "stream/client/backend.h"
#include "stream/native/engine.h"

namespace stream::native {

/// The native BatchSender. It numbers, compresses and sends the batches on the loop's thread.
std::unique_ptr<BatchSender> open_produce_session(std::shared_ptr<Engine> engine, OnReady on_ready);

}  // namespace stream::native
