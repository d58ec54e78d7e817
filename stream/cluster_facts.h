#pragma once

#include "stream/client/client.h"

namespace stream {

/// A cluster's size and broker configuration, as its brokers report them.
struct ClusterFacts {
  int32_t brokers = 0;
  Settings config;  ///< One broker's configuration. Empty if the broker does not disclose it.
  /// The client's own limit on a record, which is also the one that it gives to new topics.
  int64_t client_record_bytes = kMaxRecordBytes;

  [[nodiscard]] std::optional<int64_t> number(const std::string& name) const;
  /// The largest record that can reach a topic that we create. A broker hangs up on a larger request, without a reason.
  [[nodiscard]] int64_t record_bytes() const;
};

base::Result<ClusterFacts> read_cluster_facts(const Client& client);

}  // namespace stream
