#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/tasks/worker_status.h"

namespace sinks::hook {

/// Events that a hook has missed, as operators are shown them. Times are in RFC 3339.
struct GapStatus {
  std::vector<std::string> tables;  ///< Or plain topics.
  std::optional<std::string> from;
  std::string to;
  std::string reason;
  std::string text;               ///< All of that in a sentence.
  std::vector<std::string> keys;  ///< Of the rows, as JSON, where they are known.
  std::string id;                 ///< The same on every node. It changes when the gap grows.

  [[nodiscard]] base::Json to_json() const;
};

/// Of a hook's requests in the last minute, or its last thousand if there were more.
struct RequestTimes {
  int64_t count = 0;
  int64_t failed = 0;
  double median_seconds = 0;
  double p99_seconds = 0;
};

/// What only a hook has in its status.
struct HookStatus final : base::StatusDetails {
  std::optional<std::string> next_attempt;  ///< While deliveries fail, the time of the next try.
  std::vector<GapStatus> gaps;              ///< Those that no operator has accepted.
  std::vector<std::string> notices;         ///< Of the old names that its settings still use.
  bool is_stopped_by_gap = false;           ///< Its error is that of its gaps, and it waits for them to be accepted.
  std::optional<base::Error> missing_table;
  std::optional<RequestTimes> requests;
  std::optional<std::string> reply;  ///< While deliveries fail, the start of the last reply, without secrets.
  double batch_wait_seconds = 0;     ///< How long its settings let an event wait for others.

  void add_to_json(base::Json& entry) const override;
  /// The times are those of the slower instance.
  [[nodiscard]] std::shared_ptr<const base::StatusDetails> plus(const base::StatusDetails& other) const override;
  /// Null if the entry is not a hook's.
  static std::shared_ptr<const HookStatus> from_json(const base::Json& entry);
};

}  // namespace sinks::hook
