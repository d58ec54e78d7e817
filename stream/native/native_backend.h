#pragma once

#include "stream/client/backend.h"
#include "stream/native/cluster.h"

namespace stream::native {

class Engine;

/// A backend for the cluster that this process is a node of. It has one thread, whatever is opened on it.
///
/// It is for Waltide's brokers alone. It relies on their order of answers, and on their taking one partition at
/// several offsets in a fetch.
base::Result<std::shared_ptr<Backend>> make_backend(ClusterOptions options);
/// The same, on a thread that it shares.
std::shared_ptr<Backend> make_backend(std::shared_ptr<Engine> engine);

}  // namespace stream::native
