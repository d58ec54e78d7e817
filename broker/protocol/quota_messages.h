#pragma once

#include "broker/protocol/codec.h"
#include "broker/protocol/errors.h"
#include "controller/metadata/quotas.h"

/// The messages that read and set quotas.
namespace broker {

/// Kafka also has client-id and ip.
inline constexpr std::string_view kUserEntity = "user";

constexpr std::string_view quota_key(controller::Direction direction) {
  return direction == controller::Direction::kProduce ? "producer_byte_rate" : "consumer_byte_rate";
}

/// A part of what a quota is for.
struct QuotaEntity {
  std::string type;
  std::optional<std::string> name;  ///< Nothing for the default.

  static QuotaEntity of_user(const std::string& user) {
    return {std::string(kUserEntity), user == controller::kEveryUser ? std::nullopt : std::optional(user)};
  }
  auto operator<=>(const QuotaEntity&) const = default;
  void fields(auto& io) { io(type, name); }
};

struct DescribeClientQuotasResponse {
  struct Value {
    std::string key;
    double value = 0;
    void fields(auto& io) { io(key, value); }
  };
  struct Entry {
    std::vector<QuotaEntity> entity;
    std::vector<Value> values;
    void fields(auto& io) { io(entity, values); }
  };
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  std::optional<std::string> message;
  std::optional<std::vector<Entry>> entries;

  void fields(auto& io) { io(throttle_time_ms, error, message, entries); }
};

struct DescribeClientQuotasRequest {
  static constexpr ApiSpec kApi{48, 0, 1, 1};
  using Response = DescribeClientQuotasResponse;

  enum class Match : int8_t { kExact, kDefault, kAny };
  struct Component {
    std::string type;
    Match match{};
    std::optional<std::string> name;
    void fields(auto& io) { io(type, match, name); }
  };
  std::vector<Component> components;
  bool strict = false;  ///< Leaves out entities that have a type which no component names.

  void fields(auto& io) { io(components, strict); }
};

struct AlterClientQuotasResponse {
  struct Entry {
    ErrorCode error{};
    std::optional<std::string> message;
    std::vector<QuotaEntity> entity;
    void fields(auto& io) { io(error, message, entity); }
  };
  int32_t throttle_time_ms = 0;
  std::vector<Entry> entries;

  void fields(auto& io) { io(throttle_time_ms, entries); }
};

struct AlterClientQuotasRequest {
  static constexpr ApiSpec kApi{49, 0, 1, 1};
  using Response = AlterClientQuotasResponse;

  struct Change {
    std::string key;
    double value = 0;
    bool remove = false;
    void fields(auto& io) { io(key, value, remove); }
  };
  struct Entry {
    std::vector<QuotaEntity> entity;
    std::vector<Change> changes;
    void fields(auto& io) { io(entity, changes); }
  };
  std::vector<Entry> entries;
  bool validate_only = false;

  void fields(auto& io) { io(entries, validate_only); }
};

}  // namespace broker
