#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace schemas {

struct Header {
  std::string_view name;
  std::string_view value;
};

/// A Kafka record that is about to be written. It borrows everything.
struct Record {
  int32_t partition = 0;
  std::string_view key;    ///< An empty key is sent as null.
  std::string_view value;  ///< An empty value is sent as null, which is a tombstone.
  std::span<const Header> headers;
  /// Only a view without data is sent as null, in the key, the value and the headers' values. An empty one stays empty.
  bool keeps_empty = false;
};

/// The partition that Kafka's Java client picks for a key.
int32_t partition_for(std::string_view key, int32_t partitions);

}  // namespace schemas
