#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace base {

/// An ordered, durable map of bytes to bytes. Any thread may call it.
class KeyValueStore {
 public:
  struct Change {
    enum class Kind { kPut, kEraseRange };
    Kind kind;
    std::string key;
    std::string operand;  ///< The value to put, or the key before which the erased range ends.
  };
  using Visitor = std::function<Result<>(std::string_view key, std::string_view value)>;

  virtual ~KeyValueStore() = default;

  /// Applies all of `changes` in order, or none, and returns once they are durable.
  virtual Result<> write(const std::vector<Change>& changes) = 0;
  /// Visits every entry in key order, up to the first error.
  virtual Result<> scan(const Visitor& visit) = 0;
};

/// Opens or creates a RocksDB database, sized for little data and little memory.
Result<std::unique_ptr<KeyValueStore>> open_rocksdb(const std::string& folder);

}  // namespace base
