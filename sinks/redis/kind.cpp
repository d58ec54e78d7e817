#include "sinks/redis/kind.h"

#include "base/config/json_schema.h"
#include "sinks/redis/config.h"

namespace sinks::redis {
namespace {

class RedisKind final : public keyed::KeyedKind {
 public:
  RedisKind(std::string_view name, std::string_view title) : name_(name), title_(title) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::string_view title() const override { return title_; }

  [[nodiscard]] base::Json own_key() const override {
    return base::json_schema::properties(
        {{std::string(name_), fmt::format("The URL of a {} server, or a mapping with `url`.", title_),
          config_schema()}});
  }

  base::Result<std::shared_ptr<const keyed::TargetConfig>> read_target(
      const base::Setting& value, std::span<const SourceSummary> sources) const override {
    return read_config(value, sources);
  }

 private:
  std::string_view name_;
  std::string_view title_;
};

}  // namespace

const Kind& kind() {
  static const RedisKind kKind("redis", "Redis");
  return kKind;
}

const Kind& valkey_kind() {
  static const RedisKind kKind("valkey", "Valkey");
  return kKind;
}

}  // namespace sinks::redis
