#pragma once

#include "sinks/check.h"
#include "sinks/hook/options.h"

/// The checks of a hook with `per: transaction`. Each table is checked against the settings that apply to it.
namespace sinks::hook {

std::vector<Finding> check_transactions(const HookOptions& options, const CheckContext& context);

/// As check_lookups().
std::vector<Finding> check_transaction_lookups(const HookOptions& options, const CheckContext& context);

}  // namespace sinks::hook
