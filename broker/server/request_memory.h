#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>

namespace broker {

/// Bounds the memory of all the requests that are arriving. A request gets a lease on its whole size or waits, so those
/// that have one can always finish. Smaller requests go first, and a quarter of the memory is reserved for small ones.
/// Beyond the bound there is room for one request that is too large for it, or that comes from Waltide. For one thread.
class RequestMemory {
 public:
  class Lease;

  explicit RequestMemory(size_t bytes);

 private:
  enum Pool : size_t { kSmall, kLarge, kExtra, kPools };
  /// Waltide's own requests come first, and then the smaller ones.
  using Waiters = std::multimap<std::pair<bool, size_t>, Lease*>;

  [[nodiscard]] bool may_use(const Lease& lease, Pool pool) const;
  bool try_grant(Lease& lease);
  void count_waiter(const Lease& lease, int change);

  /// In bytes, but in requests for kExtra.
  const std::array<size_t, kPools> capacity_;
  std::array<size_t, kPools> free_;
  std::array<int, kPools> waiting_{};
  Waiters waiters_;
};

class RequestMemory::Lease {
 public:
  /// Unless it is granted at once, `on_grant` is called when it is. That must not destroy any lease. `memory` must
  /// outlive it.
  Lease(RequestMemory& memory, size_t bytes, bool is_own, std::function<void()> on_grant);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  [[nodiscard]] size_t bytes() const { return bytes_; }
  [[nodiscard]] bool is_own() const { return is_own_; }
  [[nodiscard]] bool is_granted() const { return pool_.has_value(); }
  /// Whether another request waits for the memory that this one has.
  [[nodiscard]] bool is_in_demand() const { return pool_ && memory_.waiting_[*pool_] > 0; }

 private:
  friend class RequestMemory;

  [[nodiscard]] size_t cost_in(Pool pool) const { return pool == kExtra ? 1 : bytes_; }

  RequestMemory& memory_;
  const size_t bytes_;
  const bool is_own_;
  const std::function<void()> on_grant_;
  std::optional<Pool> pool_;
  Waiters::iterator place_;  ///< Its entry among the waiters, until it is granted.
};

}  // namespace broker
