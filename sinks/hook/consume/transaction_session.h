#pragma once

#include "sinks/hook/consume/hook_lease.h"
#include "sinks/hook/consume/session.h"
#include "sinks/hook/transaction/transaction_reader.h"

namespace sinks::hook {

/// One membership in its group of a worker of a hook with `per: transaction`. While it holds the lease, it takes all
/// the hook's transactions from the reader to the sender. Otherwise it stands by.
class TransactionSession {
 public:
  TransactionSession(Session::Context context, std::unique_ptr<base::HttpRequests> http, base::Task::Context task);

  /// As in Session.
  base::Result<std::optional<base::Wait>> turn();
  void close();

 private:
  /// Finds where the hook stands, and starts to read there.
  base::Result<> acquire();
  /// Lets running requests end, and commits unless the lease is `lost`.
  void release(bool lost);
  /// Acts on new tables, schemas and control records. False if the session must end.
  base::Result<bool> follow_catalog();
  base::Result<> follow_tables();
  /// Each gives whether there may be more to read at once.
  base::Result<bool> read(base::Instant now);
  base::Result<bool> read_transactions();
  base::Result<bool> read_retries();
  base::Result<Delivery> render_retry(const stream::Message& record);
  void finished(const Delivery& delivery, bool accepted);
  /// Makes durable whatever a commit implies, and gives its offsets.
  base::Result<stream::Commits> prepare_commit();
  /// Whether it still holds the lease. It finds out with a synchronous commit.
  bool confirm_lease();
  /// Gives when to call it next.
  base::Result<base::Instant> commit(base::Instant now);
  [[nodiscard]] std::optional<base::Error> error(base::Instant now) const;

  Session::Context context_;
  base::Task::Context task_;
  const stream::TopicPartition retries_;
  const int64_t bookmark_;
  DeliveryReport report_;
  OffsetBackup backup_;
  Sender sender_;
  Ledger ledger_;
  std::optional<TransactionReader> reader_;  ///< While it holds the lease.
  std::unique_ptr<stream::Reader> retry_reader_;
  stream::Message next_retry_;              ///< It was read, and its lookups have failed.
  std::map<int64_t, size_t> retry_events_;  ///< How many each unfinished retry has, by offset.
  size_t retry_bytes_ = 0;
  std::optional<base::Error> lookup_error_;
  base::RetryBackoff lookup_backoff_;
  base::Instant next_read_;
  std::optional<base::Error> mismatch_;
  std::optional<base::Error> release_error_;
  uint64_t revision_ = 0;
  int64_t control_end_ = -1;
  base::Instant last_turn_ = base::now();
  HookLease lease_;
};

}  // namespace sinks::hook
