#pragma once

#include "stream/client/backend.h"

namespace stream::rdkafka {

/// A backend for the cluster at `brokers`, which is HOST:PORT,... It connects when it is first used. `settings` are
/// librdkafka's, and go on top of those that user_settings.h describes.
///
/// Requests share one handle, and readers a few. Each producer and each group member takes one of its own.
std::shared_ptr<Backend> make_backend(std::string brokers, Settings settings = {});

}  // namespace stream::rdkafka
