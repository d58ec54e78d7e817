#pragma once

#include "base/clock.h"
#include "base/result.h"
#include "broker/protocol/errors.h"
#include "stream/client/types.h"

/// The errors that both backends give in the same words. `action` completes "cannot ...".
namespace stream {

/// How long a broker may be silent before a client gives it up. That is all that tells of one which has frozen or lost
/// power. WALTIDE_BROKER_TIMEOUT_MS sets it.
base::Millis broker_timeout();

base::Failure no_answer(std::string_view action);

base::Failure offset_out_of_range(const TopicPartition& partition);

/// For a change that a person asked of a whole group. Nothing unless the code has a special meaning there.
std::optional<base::Error> group_change_error(broker::ErrorCode code, std::string_view action);

/// Whether only a person can remove the cause.
bool is_permanent(broker::ErrorCode code);

}  // namespace stream
