#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/protocol/codec.h"

/// What consumers put into the opaque bytes of JoinGroup and SyncGroup. Each begins with its version, and a later
/// version only adds fields at the end.
namespace broker {

/// The protocol type of a classic group whose members use these.
inline constexpr std::string_view kConsumerProtocolType = "consumer";

struct ClassicSubscription {
  std::vector<std::string> topics;
  Blob user_data;
  std::vector<PerTopic<int32_t>> owned;  ///< What a cooperative member goes on reading while it joins.
  int32_t generation = -1;
  std::optional<std::string> rack;

  /// Nothing if it is malformed.
  static std::optional<ClassicSubscription> parse(const Blob& metadata);
  [[nodiscard]] Blob encode() const;

  void fields(auto& io) {
    io(topics, user_data);
    io.since(1, owned);
    io.since(2, generation);
    io.since(3, rack);
  }
};

struct ClassicAssignment {
  std::vector<PerTopic<int32_t>> topics;
  Blob user_data;

  /// Nothing if it is malformed.
  static std::optional<ClassicAssignment> parse(const Blob& assignment);
  [[nodiscard]] Blob encode() const;

  void fields(auto& io) { io(topics, user_data); }
};

}  // namespace broker
