#pragma once

#include "sinks/hook/transaction/transaction_reader.h"

namespace sinks::hook {

/// Visits the steps of a hook that stands at `starts`, up to the marks that the log has now. It sends nothing, writes
/// nothing and joins no group. A topic that `starts` lacks counts as handled. The context's `is_due` is asked only
/// about the records from there on.
base::Result<> scan_transactions(TransactionReader::Context context, const stream::Offsets& starts,
                                 const std::function<base::Result<>(TransactionReader::Step)>& visit);

}  // namespace sinks::hook
