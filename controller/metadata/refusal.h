#pragma once

#include <fmt/core.h>

#include <expected>
#include <string>

namespace controller {

/// Why a change to the metadata was not made.
struct Refusal {
  enum class Kind {
    kInvalidName,
    kInvalidPartitions,
    kInvalidReplicationFactor,
    kInvalidAssignment,
    kInvalidConfig,
    kTopicExists,
    kUnknownTopic,
    kRepeated,
    kNotLeader,  ///< The change may still take effect under the next leader.
    kStorageFailed,
  };

  Kind kind;
  std::string message;
};

template <typename T = void>
using Decided = std::expected<T, Refusal>;

template <typename... Args>
std::unexpected<Refusal> refuse(Refusal::Kind kind, fmt::format_string<Args...> format, Args&&... args) {
  return std::unexpected(Refusal{kind, fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace controller
