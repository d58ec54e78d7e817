#pragma once

#include <set>
#include <unordered_map>

#include "sinks/hook/delivery.h"
#include "sinks/hook/state/journal.h"
#include "sinks/sink.h"

namespace sinks::hook {

/// Silences a row for a while after it has fired. It goes by the times of the changes, so reading them again, or late,
/// gives the same answers. When that while ends, the last change that it silenced is owed, unless a later one has
/// resolved it. What it knows is in a topic, for the next owner of each partition. For one thread.
class Cooldown {
 public:
  /// Creates the topic if it is missing. `admin` and `reader` must outlive it. Without `defers`, nothing
  /// is ever owed.
  static base::Result<Cooldown> open(const stream::Client& client, const SinkSpec& spec, base::Millis length,
                                     bool defers);

  /// Replaces what it knows with what the topic says of these partitions.
  base::Result<> load(std::span<const stream::TopicPartition> partitions);

  /// Whether a delivery whose change was made at `ms` is to be sent. Ask in each partition's order.
  base::Result<bool> admit(const Delivery& delivery, int64_t ms);

  struct DeferredRecord {
    stream::TopicPartition partition;
    int64_t offset = 0;
    std::string row;
  };
  /// The next record that is owed because its cooldown has ended: by the changes that have been read, or by `now_ms`,
  /// which is given only when there are none left to read. It starts a new cooldown.
  base::Result<std::optional<DeferredRecord>> take_due(std::optional<int64_t> now_ms);
  /// A debt has been paid, or cannot be. Until then it comes again after each load().
  base::Result<> complete(const DeferredRecord& deferred_record);
  static DeferredRecord deferred_record_of(const Delivery& delivery);

  /// Makes durable what admit() has learnt. It must come before a commit of those records.
  base::Result<> flush() { return journal_.flush(); }

 private:
  struct Firing {
    int64_t ms = 0;
    int64_t offset = 0;
    int64_t silenced_offset = -1;  ///< Of the first later firing, which was not sent.
    int64_t deferred_offset = -1;  ///< Of the last, or `offset` while that is on its way.
  };
  struct Rows {
    std::unordered_map<std::string, Firing> by_key;
    size_t sweep_at = 0;
    int64_t read_to_ms = 0;
    std::set<std::pair<int64_t, std::string>> due;  ///< When to look at which row. Some may owe nothing by then.
  };

  Cooldown(Journal journal, base::Millis length, bool defers)
      : journal_(std::move(journal)), length_ms_(length.count()), defers_(defers) {}

  base::Result<> record(const stream::TopicPartition& partition, const std::string& key, const Firing& firing);
  [[nodiscard]] int64_t due_ms(const Firing& firing) const {
    return firing.deferred_offset == firing.offset ? firing.ms : firing.ms + length_ms_;
  }
  /// Now and then, forgets the rows that are cool at `ms`.
  void sweep(Rows& rows, int64_t ms) const;

  Journal journal_;
  int64_t length_ms_;
  bool defers_;
  std::map<stream::TopicPartition, Rows> partitions_;
};

}  // namespace sinks::hook
