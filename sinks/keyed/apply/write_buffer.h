#pragma once

#include "base/arena.h"
#include "base/tasks/async.h"
#include "sinks/keyed/apply/keyed_table.h"

namespace sinks::keyed {

/// Collects writes in batches, and sends one while the next is being filled. It keeps each table's list of rejected
/// rows. A table's copies must stay as they are from add() until flush() has returned.
class WriteBuffer {
 public:
  /// `target` must outlive it. Others may use the target only after await() or flush().
  explicit WriteBuffer(Target& target) : target_(target) {}

  /// For all that a write refers to. It changes with each send().
  [[nodiscard]] base::Arena& arena() { return filling_->arena; }
  void add(KeyedTable& table, KeptCopy& kept, const Write& write);
  /// Counts the write that was just added as rejected. It must be a removal.
  void reject_last(base::Error error);

  [[nodiscard]] bool empty() const { return filling_->copies.empty(); }
  [[nodiscard]] size_t bytes() const { return filling_->arena.bytes() + filling_->count * sizeof(Write); }

  /// Starts on the batch, once the last one has been written. A small one is written before it returns.
  base::Result<> send();
  /// Waits for the batch that was sent.
  base::Result<> await();
  /// Writes everything.
  base::Result<> flush();

 private:
  struct Batch {
    base::Arena arena;
    std::vector<CopyWrites> copies;
    std::vector<KeyedTable*> tables;  ///< One for each of `copies`.
    std::map<const Copy*, size_t> places;
    /// The core's own rejections, by the place of the copy and of the write.
    std::map<std::pair<size_t, size_t>, base::Error> rejected;
    size_t count = 0;
    size_t last = 0;  ///< The place of the copy that was last written to.

    void clear();
  };
  using Outcome = base::Result<std::vector<Rejection>>;

  /// Notes which rows of the batch that was sent are rejected, and which are no longer.
  base::Result<> finish(const Outcome& outcome);

  Target& target_;
  std::unique_ptr<Batch> filling_ = std::make_unique<Batch>();
  std::unique_ptr<Batch> sent_ = std::make_unique<Batch>();
  base::Async<Outcome> writing_;  ///< Last, since it uses the rest.
};

}  // namespace sinks::keyed
