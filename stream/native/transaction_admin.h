#pragma once

#include <memory>

#include "base/result.h"
#include "stream/native/open_transactions.h"

namespace stream::native {

class Engine;

/// Lists and aborts the transactions of Kafka's clients, for an operator. librdkafka has no calls for that, so this is
/// no part of Client. Calls block. Thread-safe.
class TransactionAdmin {
 public:
  struct Listing {
    std::vector<OpenTransaction> transactions;  ///< The oldest first.
    /// A broker has not answered or a partition has no leader, so some transactions or their partitions may be missing.
    bool is_partial = false;
  };

  explicit TransactionAdmin(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  base::Result<Listing> list() const;
  /// Returns once the abort is decided for good. Fails if the transaction has ended in another way.
  base::Result<> abort(const OpenTransaction& transaction) const;

 private:
  std::shared_ptr<Engine> engine_;
};

}  // namespace stream::native
