#pragma once

#include <set>
#include <unordered_map>

#include "sinks/hook/delivery.h"
#include "sinks/hook/options.h"
#include "sinks/hook/state/journal.h"
#include "sinks/sink.h"

namespace sinks::hook {

/// Suppresses a row's events for a while after one was sent. It uses the changes' commit times, so rereading them, or
/// reading them late, gives the same result. When the cooldown ends, the last suppressed change is sent as a deferred
/// record, unless a later change has resolved it. The state is kept in a topic, for the next owner of each partition.
/// For one thread.
class Cooldown {
 public:
  /// For a hook that has a cooldown. Creates the topic if it is missing.
  static base::Result<Cooldown> open(const stream::Client& client, const SinkSpec& spec, const HookOptions& options);
  /// One that has no topic, so it starts with no row silenced and stores nothing.
  static Cooldown in_memory(const HookOptions& options) { return {std::nullopt, options}; }

  /// Whether admit() is to be asked. A retried dead letter has passed the cooldown already.
  static bool applies_to(const Delivery& delivery) {
    return !delivery.silent && !delivery.render_error && !delivery.event.key.empty() &&
           delivery.event.partition == delivery.partition;
  }

  /// Replaces what it knows with what the topic says. These partitions are its own from now on.
  base::Result<> load(std::span<const stream::TopicPartition> partitions);
  /// Learns what other workers have recorded since. Call it before a record that goes on from another partition.
  base::Result<> catch_up();

  /// Whether a delivery whose change was made at `ms` is to be sent. Ask in each partition's order.
  base::Result<bool> admit(const Delivery& delivery, int64_t ms);

  struct DeferredRecord {
    stream::TopicPartition partition;
    int64_t offset = 0;
    std::string row;
  };
  /// The next deferred record whose cooldown has ended, judged by the times of the changes read, or by `now_ms`. Pass
  /// `now_ms` only when there is nothing left to read. Taking the record starts a new cooldown.
  base::Result<std::optional<DeferredRecord>> take_due(std::optional<int64_t> now_ms);
  /// Call when a deferred record has been delivered, or cannot be. Until then it is due again after each load().
  base::Result<> complete(const DeferredRecord& deferred_record);
  static DeferredRecord deferred_record_of(const Delivery& delivery);

  /// Makes durable what admit() has learnt. It must come before a commit of those records.
  base::Result<> flush() { return journal_ ? journal_->flush() : base::Result<>(); }

 private:
  struct Firing {
    int64_t ms = 0;
    int64_t offset = 0;
    int64_t silenced_offset = -1;  ///< Of the first later firing, which was not sent.
    int64_t deferred_offset = -1;  ///< Of the last one, or `offset` while it is being sent.
    std::string row_id;
  };
  /// A row's partition, and the hash of its key.
  using Place = std::pair<stream::TopicPartition, std::string>;
  struct Rows {
    std::unordered_map<std::string, Firing> by_key;
    size_t sweep_at = 0;
    int64_t read_to_ms = 0;
    std::set<std::pair<int64_t, std::string>> due;  ///< When to check each row. Entries may be stale.
  };

  Cooldown(std::optional<Journal> journal, const HookOptions& options)
      : journal_(std::move(journal)),
        length_ms_(options.cooldown.value_or(base::Millis()).count()),
        defers_(!options.filter.becomes || options.filter.resolves) {}

  base::Result<> read_journal(bool own_partitions_too);
  /// Takes over a row's cooldown from where its earlier events were: before a rename, or on the other side of a
  /// backfill.
  base::Result<> follow_row(const Delivery& delivery, const Place& place, int64_t ms);
  base::Result<> record(const stream::TopicPartition& partition, const std::string& key, const Firing& firing);
  [[nodiscard]] int64_t due_ms(const Firing& firing) const {
    return firing.deferred_offset == firing.offset ? firing.ms : firing.ms + length_ms_;
  }
  /// Now and then, forgets the rows whose cooldown has ended by `ms`.
  void sweep(const stream::TopicPartition& partition, int64_t ms);

  std::optional<Journal> journal_;
  int64_t length_ms_;
  bool defers_;  ///< Otherwise suppressed changes are never sent.
  std::map<stream::TopicPartition, Rows> partitions_;
  std::set<stream::TopicPartition> own_;
  int64_t journal_read_to_ = 0;
  std::unordered_map<std::string, Place> places_;  ///< By Delivery::row_id.
};

}  // namespace sinks::hook
