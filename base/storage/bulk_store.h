#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace base {

/// A RocksDB map of bytes to bytes for far more data than memory, whose owner can rebuild it. A crash may lose the
/// writes since the last sync, but only from the end. One thread may read, one write and one sync at a time.
class BulkStore {
 public:
  /// Called on other threads as files are compacted. False drops the entry, and a `replacement` that it fills is kept
  /// in place of the value.
  using CompactionFilter = std::function<bool(std::string_view key, std::string_view value, std::string& replacement)>;

  /// The error is permanent if the files are damaged, and transient if a later attempt may open them.
  static Result<std::unique_ptr<BulkStore>> open(const std::filesystem::path& folder, CompactionFilter filter);
  virtual ~BulkStore() = default;

  /// False if there is no such key. It need not see what is only staged.
  virtual Result<bool> get(std::string_view key, std::string& value) = 0;
  virtual void stage(std::string_view key, std::string_view value) = 0;
  using Entry = std::pair<std::string_view, std::string_view>;
  /// stage() for entries in the order of their keys, none of which is staged already. Where it can, it makes a file of
  /// them at once, at a fraction of the cost. They may therefore survive a crash that loses earlier writes, but only
  /// writes of other keys.
  virtual void stage_sorted(std::span<const Entry> entries) = 0;
  /// Applies what is staged. After a failure, the store must be opened again.
  virtual Result<> write() = 0;
  /// Makes earlier writes durable.
  virtual Result<> sync() = 0;

  /// Writes the keys that start with `prefix` anew, so that no file holds what the filter drops of them. It may run
  /// beside the other calls.
  virtual Result<> compact(std::string_view prefix) = 0;
  /// Makes every compact() fail soon, now and from now on.
  virtual void stop_compacting() = 0;
  /// Whether a call has failed because stored data is damaged.
  [[nodiscard]] virtual bool damaged() const = 0;
};

}  // namespace base
