#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sinks/hook/render/renderer.h"

/// Runs a hook's own renderer, cooldown and batching over recent events. It sends nothing, writes nothing and joins no
/// group, so the hook need not exist.
namespace sinks::hook {

struct DryRunLimits {
  size_t events = 0;  ///< How many of the newest to read.
  std::optional<int64_t> since_ms;
  size_t kept = 0;               ///< How many of the last requests and errors to give.
  size_t kept_bytes = SIZE_MAX;  ///< Fewer requests are given if they take more, but always the last.
  std::optional<base::Instant> deadline;
};

struct DryRun {
  struct Request {
    base::HttpRequest http;
    int64_t events = 0;
    int64_t ms = 0;  ///< When its last event was logged.
  };

  /// Each event that was read is in one of the four counts after the first.
  int64_t read = 0;
  int64_t matched = 0;
  int64_t failed = 0;
  int64_t silenced = 0;  ///< By the cooldown.
  std::map<SkipReason, int64_t> skipped;

  int64_t from_ms = 0;
  int64_t to_ms = 0;
  int64_t request_count = 0;
  std::deque<Request> requests;
  std::deque<base::Error> errors;
  std::vector<std::string> notes;  ///< What a running hook may do differently.
};

/// The options must be valid. The error is kUsage if they, or `from`, do not fit the tables as the log has them now.
base::Result<DryRun> dry_run(const stream::Client& client, const SinkSpec& spec, const HookOptions& options,
                             const DryRunLimits& limits);

}  // namespace sinks::hook
