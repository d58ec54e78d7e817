#pragma once

#include <span>
#include <vector>

#include "stream/rdkafka/types.h"

namespace stream {

/// Copies of one partition's records, which go to the broker together as one batch.
class Wave {
 public:
  /// How many bytes a record takes up here. That is no less than it does in a batch.
  static size_t size_of(const schemas::Record& record);

  void add(const schemas::Record& record, uintptr_t tag);
  void clear();

  /// Takes the record at the start of `rest`, which began as bytes(). Its headers go into `headers`.
  static schemas::Record take(std::string_view& rest, std::vector<schemas::Header>& headers);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::span<const uintptr_t> tags() const { return tags_; }

 private:
  std::string bytes_;
  std::vector<uintptr_t> tags_;
};

}  // namespace stream
