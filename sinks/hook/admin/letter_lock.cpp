#include "sinks/hook/admin/letter_lock.h"

#include <algorithm>

#include "base/text/encoding.h"

namespace sinks::hook {
namespace {

using base::Json;
using base::Result;

constexpr base::Millis kLockLifetime = base::Seconds(60);
constexpr base::Seconds kExtendLockAfter{5};
/// The rest of the lifetime allows for a write that is under way, and for nodes whose clocks differ.
constexpr base::Seconds kTrustLockFor{30};
constexpr base::Seconds kLockWaitTimeout{15};
constexpr base::Millis kLockPollInterval{250};
constexpr size_t kLockKeyBytes = 8;

std::string lock_prefix(const SinkSpec& spec) { return "settling/" + spec.full_name() + "/"; }

}  // namespace

LetterLock::LetterLock(Catalog& catalog)
    : catalog_(catalog), key_(lock_prefix(catalog.spec()) + base::random_hex(kLockKeyBytes)) {}

Result<std::unique_ptr<LetterLock>> LetterLock::take(Catalog& catalog) {
  std::unique_ptr<LetterLock> lock(new LetterLock(catalog));
  WT_TRY(lock->extend());
  WT_TRY(catalog.control().catch_up());
  for (const base::Instant deadline = base::now() + kLockWaitTimeout; lock->has_predecessor();) {
    if (base::now() > deadline) {
      return base::transient(
                 "nothing was done, since another retry or drop of the dead letters of sink {} is under way",
                 catalog.spec().name)
          .fix("try again in a minute");
    }
    WT_TRY(catalog.control().refresh(kLockPollInterval));
  }
  return lock;
}

LetterLock::~LetterLock() {
  const Json::Member released[] = {{key_, Json::object()}};
  // If this fails, the others wait for the expiry.
  if (turn_) std::ignore = stream::write_control_records(catalog_.client(), released);
}

Result<> LetterLock::keep() {
  const auto age = base::now() - extended_at_;
  if (age < kTrustLockFor) return age < kExtendLockAfter ? Result<>() : extend();
  return base::transient("this node stalled for over {} s while it worked on the dead letters", kTrustLockFor.count())
      .fix("list them again");
}

Result<> LetterLock::extend() {
  const base::Instant began = base::now();
  Json body = Json::object({{"until_ms", base::unix_ms() + kLockLifetime.count()}});
  if (turn_) body.set("turn", *turn_);
  const Json::Member held[] = {{key_, std::move(body)}};
  WT_ASSIGN(const int64_t offset, stream::write_control_records(catalog_.client(), held));
  turn_ = turn_.value_or(offset);
  extended_at_ = began;
  return {};
}

bool LetterLock::has_predecessor() const {
  return std::ranges::any_of(catalog_.control().with_prefix(lock_prefix(catalog_.spec())), [&](const auto& entry) {
    const stream::ControlRecord& other = entry.second;
    const int64_t turn = other.body.has("turn") ? other.body["turn"].integer() : other.offset;
    return turn < turn_ && other.body["until_ms"].integer() > base::unix_ms();
  });
}

}  // namespace sinks::hook
