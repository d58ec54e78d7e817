#pragma once

#include "sinks/hook/consume/delivery_report.h"
#include "sinks/hook/consume/lookup_queue.h"
#include "sinks/hook/consume/partition_consumer.h"
#include "sinks/hook/deliver/cooldown.h"
#include "sinks/hook/deliver/sender.h"
#include "sinks/hook/order/barrier_poller.h"
#include "sinks/hook/order/topic_order.h"
#include "sinks/hook/render/renderer.h"
#include "sinks/hook/state/offset_backup.h"

namespace sinks::hook {

/// One membership of a hook's worker in its group: the loop that takes records from the consumer, past the renderer,
/// the lookups and the barriers, to the sender.
class Session final : PartitionConsumer::Owner {
 public:
  /// Each of these must outlive the session.
  struct Context {
    const HookOptions& options;
    const Target& target;
    Catalog& catalog;
    base::StatusBoard& board;
    DeliveryQueue& delivery_queue;  ///< Empty, but keeps the circuit breaker's state.
    RequestMeter& meter;
    UncommittedProgress& uncommitted;
    std::string instance_suffix;  ///< As in stream::GroupOptions.
    /// Shows the open gaps, and says whether the sink has to wait for them.
    std::function<bool()> review_gaps;
  };

  Session(Context context, std::unique_ptr<base::HttpRequests> http, std::optional<Cooldown> cooldown,
          base::Task::Context task);

  /// Runs one iteration, and returns what to wait for. Nothing if the session must be replaced by a new one.
  base::Result<std::optional<base::Wait>> turn();
  /// Lets running requests end, and commits. Call it before destruction, after an error too.
  void close();

 private:
  base::Result<ProgressByPartition> acquire(std::span<const stream::TopicPartition> partitions,
                                            const stream::Commits& commits) override;
  base::Result<> release() override;
  base::Result<> prepare_commit() override;
  [[nodiscard]] const BarrierClearance& clearance(const stream::TopicPartition& partition) const override {
    return barriers_.clearance(partition);
  }

  /// Acts on new tables, schemas and control records. False if the session must end.
  base::Result<bool> follow_catalog();
  /// Gives how many records it took.
  base::Result<int> read(int most);
  base::Result<> take(const stream::Message& record);
  /// Takes the records that have waited for other topics long enough. Gives when to call it next.
  base::Result<base::Instant> take_released(base::Instant now);
  /// Passes on the records whose lookups have run.
  base::Result<> take_looked_up();
  base::Result<> apply_cooldown(std::optional<Delivery>& delivery, const RecordLocation& location);
  /// Sends what cooldowns have held back until now. It is `idle` if there was nothing to read.
  base::Result<> send_deferred(bool idle);
  base::Result<std::optional<Delivery>> render_deferred(const Cooldown::DeferredRecord& deferred_record);
  void finished(const Delivery& delivery, bool accepted);
  void committed(const stream::Commits& commits, bool last) override;
  void collect_barriers();
  /// What keeps records from reaching the sender.
  [[nodiscard]] std::optional<base::Error> error(base::Instant now) const;

  Context context_;
  base::Task::Context task_;
  Renderer renderer_;
  LookupQueue lookups_;
  std::optional<Cooldown> cooldown_;
  OffsetBackup backup_;
  TopicOrder topic_order_;
  Barriers barriers_;
  Sender sender_;
  PartitionConsumer consumer_;
  BarrierPoller barrier_poller_;
  const int64_t bookmark_;
  base::Instant last_turn_ = base::now();
  base::Instant released_at_;
  base::Instant next_order_poll_;
  uint64_t revision_ = 0;
  int64_t control_end_ = -1;
  size_t subscribed_topics_ = 0;
  std::optional<base::Error> schema_mismatch_;
  DeliveryReport report_;
};

}  // namespace sinks::hook
