#pragma once

#include "sinks/hook/delivery.h"
#include "sinks/hook/render/filter.h"

namespace sinks::hook {

/// One change of a transaction, and what the hook's rules say of it.
struct TransactionChange {
  Event event;
  schemas::Position position;
  Decision decision = Decision::kSkip;
  bool is_due = false;                 ///< It is after the hook's start, and has not been handled.
  bool is_early = false;               ///< As in schemas::Stamp.
  bool awaits_lookups = false;         ///< The decision depends on them.
  std::optional<base::Error> problem;  ///< Of a match: why no request can be made from it.

  [[nodiscard]] bool matches() const { return decision != Decision::kSkip && decision != Decision::kUnknown; }
};

/// The changes of a transaction that go into one request.
struct TransactionPart {
  std::shared_ptr<const TransactionChange> lead;  ///< The transaction's first match, from which templates are filled.
  int64_t number = 0;                             ///< From 1.
  bool is_last = false;
  std::vector<TransactionChange> changes;
};

/// Takes the changes of one transaction after another, and cuts those that are to be sent into parts. A transaction is
/// sent if it has a match that is due. It holds one part at most, so it asks for a longer transaction again if the
/// match comes after that. The parts depend only on the logged events. It does no I/O.
class Assembler {
 public:
  /// With room to spare under the 1 MB that many servers take by default. A service may have had a part before an
  /// upgrade, so another size needs other ids.
  static constexpr size_t kPartBytes = 512 << 10;

  enum class Next {
    kGoOn,
    kStartOver,  ///< The caller must give it this transaction again, from its first change.
  };

  explicit Assembler(size_t part_bytes = kPartBytes) : part_bytes_(part_bytes) {}

  [[nodiscard]] Next add(TransactionChange change);
  /// The transaction has no more changes.
  [[nodiscard]] Next end();

  /// The parts that have been completed since the last call.
  std::vector<TransactionPart> take_parts() { return std::exchange(parts_, {}); }

 private:
  struct Transaction {
    std::shared_ptr<const TransactionChange> lead;
    bool is_due = false;
    bool is_sent = false;
    bool has_dropped_changes = false;
    int64_t parts = 0;
    std::vector<TransactionChange> changes;
    size_t bytes = 0;
  };

  Next start_sending();
  void complete_part(bool is_last);

  size_t part_bytes_;
  Transaction open_;
  std::vector<TransactionPart> parts_;
};

}  // namespace sinks::hook
