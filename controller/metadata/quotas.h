#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

/// Limits on how fast users may write and read.
namespace controller {

/// The name under which the default for all users is kept. No user can have it.
inline constexpr std::string_view kEveryUser = "*";
/// Whom clients count as while authentication is off, as in Kafka.
inline constexpr std::string_view kAnonymousUser = "ANONYMOUS";

inline constexpr size_t kMaxQuotas = 20'000;

enum class Direction : uint8_t { kProduce, kFetch };
inline constexpr std::array kDirections = {Direction::kProduce, Direction::kFetch};

constexpr std::string_view direction_name(Direction direction) {
  return direction == Direction::kProduce ? "produce" : "fetch";
}

/// Bytes a second, at each broker. Where a user's quota has no rate, the default's holds.
struct Quota {
  /// The rate that exempts a user from the default.
  static constexpr int64_t kUnlimited = INT64_MAX;

  std::optional<int64_t> produce;
  std::optional<int64_t> fetch;

  std::optional<int64_t>& operator[](Direction direction) { return direction == Direction::kProduce ? produce : fetch; }
  std::optional<int64_t> operator[](Direction direction) const {
    return direction == Direction::kProduce ? produce : fetch;
  }
  bool operator==(const Quota&) const = default;
  void fields(auto& io) { io(produce, fetch); }
};

/// The rates to set. One that is nothing is removed.
using QuotaEdit = std::map<Direction, std::optional<int64_t>>;

struct Quotas {
  std::map<std::string, Quota, std::less<>> by_user;

  /// What is set for just this name, which may be kEveryUser.
  [[nodiscard]] Quota of(std::string_view user) const;
  /// The rate that holds for a user. Nothing if it has no limit.
  [[nodiscard]] std::optional<int64_t> limit(std::string_view user, Direction direction) const;
};

}  // namespace controller
