#pragma once

#include <functional>
#include <string_view>

#include "base/result.h"
#include "broker/log/batch.h"

/// The topics in which brokers keep their own state. Clients may read them, and never write or change them.
namespace broker {

class Partition;

inline constexpr std::string_view kOffsetsTopic = "__consumer_offsets";
inline constexpr std::string_view kTransactionsTopic = "__transaction_state";

inline bool is_internal_topic(std::string_view name) { return name == kOffsetsTopic || name == kTransactionsTopic; }

using BatchVisitor = std::function<base::Result<>(const Batch&)>;

/// Visits the partition's committed batches in order, until a visit fails. Blocks.
base::Result<> read_committed_batches(Partition& partition, const BatchVisitor& visit);

/// The same for those from `from` on that fit in `max_bytes`, or else for one. Gives the offset to go on from.
base::Result<Offset> read_some_committed_batches(Partition& partition, Offset from, uint64_t max_bytes,
                                                 const BatchVisitor& visit);

/// Like for_each_record(), for a batch of `partition` and a visit that can fail.
base::Result<> read_records(Partition& partition, const Batch& batch,
                            const std::function<base::Result<>(const Record&)>& visit);

}  // namespace broker
