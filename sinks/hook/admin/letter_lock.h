#pragma once

#include <memory>
#include <string>

#include "sinks/hook/state/catalog.h"

namespace sinks::hook {

/// Lets one operator at a time, on any node, retry or drop a hook's dead letters. Each writes a control record, and
/// waits until the records before it are released. The record of a process that has died expires. For one thread.
class LetterLock {
 public:
  /// On success the catalog's control log has all that earlier holders wrote. The catalog must outlive the lock.
  static base::Result<std::unique_ptr<LetterLock>> take(Catalog& catalog);
  LetterLock(const LetterLock&) = delete;
  LetterLock& operator=(const LetterLock&) = delete;
  ~LetterLock();

  /// To be called before each write. Puts off the expiry when that is due, and fails if it has come too near.
  base::Result<> keep();

 private:
  explicit LetterLock(Catalog& catalog);

  base::Result<> extend();
  [[nodiscard]] bool has_predecessor() const;

  Catalog& catalog_;
  std::string key_;
  std::optional<int64_t> turn_;  ///< The offset of its first record, which is its place in the queue.
  base::Instant extended_at_;
};

}  // namespace sinks::hook
