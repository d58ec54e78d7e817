#pragma once

#include <mutex>
#include <vector>

#include "stream/client/reader.h"
#include "stream/rdkafka/handle.h"

namespace stream::rdkafka {

/// Opens readers on as few handles as it can. Readers share a handle if they have the same settings and no partition
/// in common, since a handle reads a partition at only one offset. Thread-safe.
class ReaderPool : public std::enable_shared_from_this<ReaderPool> {
 public:
  explicit ReaderPool(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  base::Result<std::unique_ptr<Reader>> open(const Offsets& starts, ReadOptions options);

 private:
  struct Consumer;
  class PooledReader;

  base::Result<std::shared_ptr<Consumer>> reserve(const Offsets& starts, const ReadOptions& options);
  void release(const std::shared_ptr<Consumer>& consumer, const Offsets& starts);

  const Endpoint endpoint_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Consumer>> consumers_;
};

}  // namespace stream::rdkafka
