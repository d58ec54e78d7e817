#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "broker/transactions/host.h"
#include "broker/transactions/options.h"
#include "broker/transactions/state_topic.h"

namespace broker {

class ProducerIds;
class Replicator;

/// Drives the transactions of the ids that this broker coordinates: stores each change, runs the timeouts, and sends
/// markers until every partition has one. Memory always equals the end of the log, and an answer waits until that end
/// is committed.
class TransactionCoordinator {
 public:
  /// The transaction is as the request left it, and means nothing after an error.
  using Done = std::function<void(ErrorCode, const Transaction&)>;

  TransactionCoordinator(const TransactionOptions& options, const TransactionHost& host, Replicator& replicator,
                         ProducerIds& producer_ids)
      : options_(options), host_(host), replicator_(replicator), producer_ids_(producer_ids) {}

  /// Starts to load the ids of the partitions that this broker now leads, and unloads the others. Call after each
  /// change to the metadata.
  void refresh();
  /// Forgets ids that have long been idle.
  void maintain();

  /// These are Transaction's inputs. One that meets a transaction which is ending waits a while for it.
  void init(const std::string& id, std::optional<ProducerEpoch> own, int32_t timeout_ms, Done done);
  void add(const std::string& id, ProducerEpoch caller, std::vector<PartitionKey> partitions, Done done);
  void end(const std::string& id, ProducerEpoch caller, bool commits, bool raises_epoch, Done done);

  void receive(NodeId sender, const AdmissionRequest& request);
  void receive(NodeId sender, const AbortRequest& request);
  void receive(NodeId sender, const MarkerReply& reply);

  std::expected<const Transaction*, ErrorCode> find(const std::string& id);
  /// Visits the ids that are loaded, or only those that have a transaction open.
  void for_each(bool only_open, const std::function<void(const std::string&, const Transaction&)>& visit) const;
  [[nodiscard]] bool is_loading() const;
  [[nodiscard]] const TransactionOptions& options() const { return options_; }

 private:
  using Input = std::function<Transaction::Step(Transaction&, const Transaction::Context&)>;

  struct Request {
    Input input;
    Done done;
    base::Instant deadline;
  };

  /// What an id needs besides its Transaction, while that is open or its completion is not yet stored.
  struct Activity {
    Offset stored_until;              ///< The end of its last record.
    std::set<PartitionKey> unmarked;  ///< While it is ending.
    base::Instant resend_at;
    std::deque<Request> waiting;
  };

  /// The ids of one partition of the transactions topic.
  struct Shard {
    std::optional<LeaderEpoch> read_in;
    Offset read_until{0};
    bool is_loaded = false;
    std::unique_ptr<base::Scheduler::Timer> next_read;  ///< While it is being loaded.
    std::map<std::string, Transaction> transactions;
    std::map<std::string, Activity> active;
    base::Instant expire_at;
    base::Instant load_at;
  };

  // loading.cpp
  /// Null unless this broker leads the partition in the epoch in which it was loaded.
  [[nodiscard]] Partition* loaded(int32_t index) const;
  /// The partition, if it is loaded. Otherwise it starts to load it if that is due, and a small one is loaded at once.
  std::expected<Partition*, ErrorCode> load(int32_t index);
  std::expected<Partition*, ErrorCode> read_further(int32_t index, Partition& partition);
  void unload(int32_t index);
  void expire_ids(Shard& shard, Partition& partition);

  void submit(const std::string& id, Input input, Done done);
  void run(const std::string& id, Request request, std::optional<int64_t> fresh_id = {});
  /// False if the log refuses it, and nothing has changed.
  bool store(const std::string& id, const Transaction& transaction, Partition& partition);
  /// Gives an answer for which nothing was written, once this broker is sure that it still coordinates.
  void confirm(Partition& partition, ErrorCode error, const Transaction& transaction, Done done);
  void verify(const AdmissionRequest& request, Done done);

  // ending.cpp
  void tick_soon();
  void tick();
  void tick(const std::string& id, Shard& shard, Partition& partition);
  void send_markers(const std::string& id);
  void complete(const std::string& id, Shard& shard);

  TransactionOptions options_;
  const TransactionHost& host_;
  Replicator& replicator_;
  ProducerIds& producer_ids_;
  std::array<Shard, kTransactionsPartitions> shards_;
  std::unique_ptr<base::Scheduler::Timer> ticker_;
  base::Instant next_warning_;
};

}  // namespace broker
