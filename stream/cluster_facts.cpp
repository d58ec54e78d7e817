#include "stream/cluster_facts.h"

#include <algorithm>

#include "base/text/text.h"

namespace stream {
namespace {

/// What a produce request has besides its one record.
constexpr int64_t kRequestOverheadBytes = 1024;
/// A broker's first answer can be slow, since it puts hundreds of settings together.
constexpr base::Seconds kSettingsTimeout{20};

}  // namespace

std::optional<int64_t> ClusterFacts::number(const std::string& name) const {
  const auto found = config.find(name);
  return found == config.end() ? std::nullopt : base::parse_number<int64_t>(found->second);
}

int64_t ClusterFacts::record_bytes() const {
  return std::min(client_record_bytes, number("socket.request.max.bytes").value_or(INT64_MAX) - kRequestOverheadBytes);
}

base::Result<ClusterFacts> read_cluster_facts(const Client& client) {
  WT_ASSIGN(const Metadata metadata, client.metadata());
  WT_ASSIGN(const int64_t limit, client.record_limit());
  // A broker in the metadata may have died since.
  base::Result<Settings> config;
  for (const auto& [id, address] : metadata.brokers) {
    config = client.with_timeout(kSettingsTimeout).broker_settings(id);
    if (config) break;
  }
  if (!config) return base::Failure(config.error());
  return ClusterFacts{static_cast<int32_t>(metadata.brokers.size()), *std::move(config), limit};
}

}  // namespace stream
