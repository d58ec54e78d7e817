#pragma once

#include "schemas/position.h"
#include "sinks/hook/options.h"
#include "sinks/kind.h"
#include "sinks/sink.h"

namespace sinks {

using OpenHttp = std::function<base::Result<std::unique_ptr<base::HttpRequests>>(const HookOptions&)>;

base::Result<std::unique_ptr<base::HttpRequests>> open_http_client(const HookOptions& options);

/// A worker that sends each selected event to an HTTP endpoint: at least once, and in order for its key. Workers
/// with the same `spec` share its partitions, and `index` tells those of one process apart. With `per_transaction` it
/// sends whole transactions in commit order, and only one of them works at a time. Options that do not validate() make
/// it `failed`.
std::unique_ptr<base::Worker> make_hook_sink(const stream::Client& client, SinkSpec spec, HookOptions options,
                                             int32_t index = 0, OpenHttp open_http = open_http_client);

/// Stores where a hook starts on each table or topic that it has not read before. That is after the events now in the
/// log and those up to the source's `present` position, or at the earliest offset if it `starts_earliest`. A table that
/// appears later is read from its first event. It creates the sources' internal topics if they are missing, and is
/// idempotent.
///
/// The worker calls it too. Call it before the sources start, so that the hook misses none of their events.
base::Result<> establish_start(const stream::Client& client, const SinkSpec& spec, const SinkSummary& summary,
                               const FindCurrentPosition& present = {});

}  // namespace sinks
