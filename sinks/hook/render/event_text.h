#pragma once

#include "sinks/hook/delivery.h"

/// How a hook's events differ from their records, and the errors that one event can have.
namespace sinks::hook {

/// Rewrites the insert half of a key change as an update that stands for both halves.
base::Result<> make_update(Event& event, std::optional<std::string_view> old_row);

/// The event with one more member, which is true.
std::string with_flag(std::string_view event, std::string_view flag);

/// The error for a record in a table's topic that no source has written.
base::Failure foreign(const Event& event);

/// `error` as the reason why `subject` cannot be made into a request.
base::Error render_error_of(base::Error error, std::string_view subject);

}  // namespace sinks::hook
