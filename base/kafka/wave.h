#pragma once

#include <span>
#include <vector>

#include "base/kafka/types.h"

namespace base::kafka {

struct Record {
  int32_t partition = 0;
  std::string_view key;  ///< An empty key is sent as null.
  std::string_view value;
  std::span<const Header> headers;
};

/// Copies of one partition's records, which go to the broker together as one batch.
class Wave {
 public:
  /// How many bytes a record takes up here. That is no less than it does in a batch.
  static size_t size_of(const Record& record);

  void add(const Record& record, uintptr_t tag);
  void clear();

  /// Takes the record at the start of `rest`, which began as bytes(). Its headers go into `headers`.
  static Record take(std::string_view& rest, std::vector<Header>& headers);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::span<const uintptr_t> tags() const { return tags_; }

 private:
  std::string bytes_;
  std::vector<uintptr_t> tags_;
};

}  // namespace base::kafka
