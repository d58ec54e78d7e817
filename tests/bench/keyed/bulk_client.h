#pragma once

#include <span>

#include "tests/keyed/store.h"
#include "tests/support/database.h"

namespace bench {

/// A server's own way to take many rows, and to tell when it has the sink's. All is about the table `orders` of the
/// workloads, whose ids count from 1. A call that fails throws.
class BulkClient {
 public:
  virtual ~BulkClient() = default;

  /// Whether users read that status in the order. It is cheap enough to ask all the time.
  virtual bool has(int64_t id, const std::string& status) = 0;
  /// Whether they do in all orders up to `rows`.
  virtual bool has_all(int64_t rows, const std::string& status) = 0;

  /// Encodes the present rows, which the sink has written too, as requests for a table of the client's own.
  virtual void prepare(support::Database& source, int64_t rows) = 0;
  /// Sends them. The rows of a second call replace those of the first.
  virtual void send() = 0;
};

std::unique_ptr<BulkClient> make_clickhouse_client(keyed_tests::Store& store);
/// It first gives the server some work, so that neither contender meets a cold JVM.
std::unique_ptr<BulkClient> make_opensearch_client(keyed_tests::Store& store);
std::unique_ptr<BulkClient> make_redis_client(keyed_tests::Store& store);

/// The JSON of each of these orders in Redis. Empty for one that is not there.
std::vector<std::string> read_cached_orders(keyed_tests::Store& store, std::span<const int64_t> ids);

}  // namespace bench
