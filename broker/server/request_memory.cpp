#include "broker/server/request_memory.h"

#include <algorithm>

namespace broker {
namespace {

constexpr size_t kMostSmallRequestBytes = 4 << 20;

}  // namespace

RequestMemory::RequestMemory(size_t bytes) : capacity_{bytes / 4, bytes - bytes / 4, 1}, free_(capacity_) {}

bool RequestMemory::may_use(const Lease& lease, Pool pool) const {
  if (lease.bytes_ <= std::min(kMostSmallRequestBytes, capacity_[kSmall])) return pool == kSmall;
  const bool fits = lease.bytes_ <= capacity_[kLarge];
  return pool == kLarge ? fits : pool == kExtra && (lease.is_own_ || !fits);
}

bool RequestMemory::try_grant(Lease& lease) {
  for (const Pool pool : {kSmall, kLarge, kExtra}) {
    if (!may_use(lease, pool) || free_[pool] < lease.cost_in(pool)) continue;
    free_[pool] -= lease.cost_in(pool);
    lease.pool_ = pool;
    return true;
  }
  return false;
}

void RequestMemory::count_waiter(const Lease& lease, int change) {
  for (const Pool pool : {kSmall, kLarge, kExtra}) waiting_[pool] += may_use(lease, pool) ? change : 0;
}

RequestMemory::Lease::Lease(RequestMemory& memory, size_t bytes, bool is_own, std::function<void()> on_grant)
    : memory_(memory), bytes_(bytes), is_own_(is_own), on_grant_(std::move(on_grant)) {
  if (memory.try_grant(*this)) return;
  place_ = memory.waiters_.emplace(std::pair(!is_own, bytes), this);
  memory.count_waiter(*this, 1);
}

RequestMemory::Lease::~Lease() {
  Waiters& waiters = memory_.waiters_;
  if (!pool_) {
    waiters.erase(place_);
    memory_.count_waiter(*this, -1);
    return;
  }
  memory_.free_[*pool_] += cost_in(*pool_);
  for (auto waiter = waiters.begin(); waiter != waiters.end() && memory_.waiting_[*pool_] > 0;) {
    Lease& next = *waiter->second;
    if (!memory_.try_grant(next)) {
      ++waiter;
      continue;
    }
    waiter = waiters.erase(waiter);
    memory_.count_waiter(next, -1);
    next.on_grant_();
  }
}

}  // namespace broker
