#pragma once

#include "base/net/http_client.h"

namespace sinks::hook {

/// A failed attempt.
struct FailedAttempt {
  base::Error error;  ///< Safe to show.
  base::HttpReply reply;
  base::Millis wait{};          ///< The least time before the next attempt.
  bool whole_endpoint = false;  ///< The wait holds for every key.
  bool about_content = false;   ///< One event of a batch may be to blame.
  bool about_event = false;     ///< The endpoint works, and has refused only this event.
  bool is_final = false;  ///< No retry would help, so the event becomes a dead letter at once if the sink has those.
  std::vector<std::string> reached;  ///< The recipients that have the event all the same. They do not get it again.
};

/// Classifies a reply: nothing if the delivery was accepted. `reason` is what the target read from its body. If the
/// `url_varies` by row, one URL being gone says nothing about the others.
std::optional<FailedAttempt> failed_attempt_of(base::HttpReply reply, std::string_view reason, bool url_varies = false,
                                               bool body_reports_failure = false);

/// The pause after `failures` failures in a row. It doubles each time up to `longest`, and `chance`, from 0 to 1, takes
/// up to half of it off, so that keys that failed together do not come back together.
base::Millis backoff(int64_t failures, base::Millis longest, double chance);

}  // namespace sinks::hook
