#include "sinks/hook/transaction/assembler.h"

namespace sinks::hook {

Assembler::Next Assembler::add(TransactionChange change) {
  if (change.matches() && !open_.is_sent) {
    open_.is_due = open_.is_due || change.is_due;
    // A match with a problem leads only if the transaction has no other.
    if (!open_.lead || (open_.lead->problem && !change.problem))
      open_.lead = std::make_shared<const TransactionChange>(change);
    if (open_.is_due && !open_.lead->problem && start_sending() == Next::kStartOver) return Next::kStartOver;
  }
  const size_t bytes = change.event.value.size();
  if (!open_.changes.empty() && open_.bytes + bytes > part_bytes_) {
    if (open_.is_sent) complete_part(false);
    open_.has_dropped_changes = !open_.is_sent;
    open_.changes.clear();
    open_.bytes = 0;
  }
  if (open_.has_dropped_changes) return Next::kGoOn;
  open_.changes.push_back(std::move(change));
  open_.bytes += bytes;
  return Next::kGoOn;
}

Assembler::Next Assembler::end() {
  if (open_.is_due && !open_.is_sent && start_sending() == Next::kStartOver) return Next::kStartOver;
  if (open_.is_sent) complete_part(true);
  open_ = {};
  return Next::kGoOn;
}

Assembler::Next Assembler::start_sending() {
  open_.is_sent = true;
  return std::exchange(open_.has_dropped_changes, false) ? Next::kStartOver : Next::kGoOn;
}

void Assembler::complete_part(bool is_last) {
  parts_.push_back({open_.lead, ++open_.parts, is_last, std::exchange(open_.changes, {})});
}

}  // namespace sinks::hook
