#pragma once

#include <map>
#include <span>
#include <string>

#include "broker/internal_topics.h"
#include "broker/transactions/transaction.h"
#include "controller/metadata/proposal.h"

/// The compacted internal topic that holds the latest Transaction of each transactional id.
namespace broker {

/// Must never change, since it decides which partition holds each id.
inline constexpr int32_t kTransactionsPartitions = 16;

controller::NewTopic transactions_topic_definition();

/// The partition that holds `id`, whose leader coordinates it.
int32_t transactions_partition_of(std::string_view id);

/// Whether a user made a topic of this name under release 0.1.0, which did not reserve it.
bool has_foreign_transactions_topic(const controller::Metadata& metadata);

/// That partition's leader, or kNoNode.
NodeId coordinator_of(const controller::Metadata& metadata, int32_t partition);

/// One batch, for Partition::append().
std::string encode_transaction(const std::string& id, const Transaction& transaction, int64_t now_ms);
std::string encode_tombstones(std::span<const std::string> ids, int64_t now_ms);

/// Brings `transactions` up to date with about `max_bytes` of the committed records from `from` on. Gives the offset to
/// go on from. Blocks.
base::Result<Offset> read_transactions(Partition& partition, Offset from, uint64_t max_bytes,
                                       std::map<std::string, Transaction>& transactions);

}  // namespace broker
