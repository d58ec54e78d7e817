#pragma once

#include "sinks/hook/render/target.h"
#include "sinks/hook/transaction/part_text.h"
#include "sinks/hook/transaction/table_plans.h"

namespace sinks::hook {

/// Makes the deliveries of transactions' parts. For one thread.
class PartRenderer {
 public:
  /// Each must outlive it. Unless it `runs_lookups`, events lack their results, which are unknown to templates.
  PartRenderer(const HookOptions& options, const Target& target, TablePlans& plans, bool runs_lookups)
      : options_(options), target_(target), plans_(plans), runs_lookups_(runs_lookups) {}

  /// Gives a delivery for each, without a partition and a key. A problem with one part becomes its render_error. It
  /// blocks for the lookups. After a failure it can be called again.
  base::Result<std::vector<Delivery>> render(std::span<const LabeledPart* const> parts);

 private:
  /// Sets the content or the render error. `found` has the lookups of the lead, and then those of each change.
  base::Result<> fill(Delivery& delivery, const LabeledPart& labeled, std::span<const TablePlans::Found> found);

  const HookOptions& options_;
  const Target& target_;
  TablePlans& plans_;
  const bool runs_lookups_;
};

}  // namespace sinks::hook
