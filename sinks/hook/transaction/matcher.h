#pragma once

#include "sinks/hook/render/undecided.h"
#include "sinks/hook/transaction/table_plans.h"
#include "stream/merged_reader.h"

namespace sinks::hook {

/// Turns records into the changes of transactions, and tests them against a hook's `ops` and rules. For one thread.
class Matcher {
 public:
  /// Each must outlive it.
  Matcher(const HookOptions& options, Catalog& catalog, TablePlans& plans);

  /// Nothing if the record is no event to a hook. An error that is not transient affects all events of that schema
  /// version.
  base::Result<std::optional<TransactionChange>> read(const stream::MergedReader::Record& record, bool is_due);

  /// Decides changes that await their lookups. Without this they count as matches. After a failure it can be called
  /// again.
  base::Result<> decide_by_lookups(std::span<TransactionChange* const> changes);

  /// Gives the lead of a dead letter as the present settings decide it, if it still matches. Otherwise as it was.
  base::Result<TransactionChange> test_again(const TransactionChange& lead);

  /// The changes for which `becomes` could not be decided. Whoever has recorded them clears this.
  [[nodiscard]] UndecidedByPartition& undecided() { return undecided_; }

 private:
  UndecidedEvents& add_undecided(const TransactionChange& change, const schemas::TableSchema& table,
                                 const rules::Change& row);
  base::Result<> test(TransactionChange& change);
  base::Result<> decide(TransactionChange& change, TablePlans::Plan& plan, const TablePlans::Found& found);

  const HookOptions& options_;
  Catalog& catalog_;
  TablePlans& plans_;
  const bool names_columns_;
  UndecidedByPartition undecided_;
  schemas::AnyFormatDecoder decoder_;
};

}  // namespace sinks::hook
