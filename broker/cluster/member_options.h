#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/net/address.h"
#include "broker/groups/consumer/timing.h"
#include "broker/ids.h"
#include "broker/transactions/options.h"
#include "controller/messages.h"

namespace broker {

struct MemberOptions {
  controller::Peer self;  ///< The address is empty for a standalone node.
  std::string data_folder;
  Uuid folder_id;
  uint64_t seed = 0;
  bool is_broker = true;
  base::Address advertised;  ///< The address that clients are given.
  std::optional<std::string> rack;
  std::vector<controller::Peer> founders;  ///< The nodes with which it may found a cluster, itself included.
  std::vector<std::string> seeds;          ///< The other nodes that its flags name.

  bool auto_create_topics = false;
  int32_t default_partitions = 1;
  base::Millis maintenance_interval{5000};
  base::Millis restored_member_grace{500};
  base::Millis offsets_retention = std::chrono::days(7);
  ConsumerGroupTiming consumer_timing;
  TransactionOptions transactions;
  base::Millis scrub_interval = std::chrono::hours(6);
  int64_t entries_per_snapshot = 256;
  size_t max_append_bytes = 1 << 20;
};

}  // namespace broker
