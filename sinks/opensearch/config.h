#pragma once

#include "sinks/opensearch/client.h"

namespace sinks::opensearch {

inline constexpr const char* kRefreshInterval = "index.refresh_interval";
inline constexpr const char* kDurability = "index.translog.durability";

/// The user's mapping of a table, as the server takes it. An empty object if there is none.
base::Json user_mapping(const keyed::Layout& layout);
/// Likewise its index settings, each under its whole name, such as index.number_of_shards.
base::Json user_settings(const keyed::Layout& layout);

class SearchConfig final : public keyed::TargetConfig {
 public:
  SearchConfig(Server server, std::vector<keyed::TableSetting> mappings, std::vector<keyed::TableSetting> settings)
      : server_(std::move(server)), mappings_(std::move(mappings)), settings_(std::move(settings)) {}

  [[nodiscard]] keyed::Traits traits() const override;
  base::Result<keyed::Layout> lay_out(const std::string& source, const schemas::TableSchema& shape,
                                      const schemas::TableName& name) const override;
  [[nodiscard]] bool can_alter(const keyed::Copy& from, const keyed::Copy& to) const override;
  [[nodiscard]] std::map<std::string, std::vector<keyed::TableSetting>> table_settings() const override {
    return {{"mapping", mappings_}, {"settings", settings_}};
  }
  base::Result<std::unique_ptr<keyed::Target>> connect(const Access& access) const override;

 private:
  const Server server_;
  const std::vector<keyed::TableSetting> mappings_;
  const std::vector<keyed::TableSetting> settings_;
};

}  // namespace sinks::opensearch
