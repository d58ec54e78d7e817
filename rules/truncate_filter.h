#pragma once

#include "rules/rule.h"

namespace rules {

/// Whether someone who follows the events that match `rule` must see a truncate too. It deletes every row, so they must
/// if the delete of some row could match, or if the rule asks for truncates.
bool shows_truncate(const BoundRule& rule, const schemas::TableSchema& table, std::string_view event_id);

}  // namespace rules
