#pragma once

#include <cstdint>
#include <memory>

#include "base/tasks/worker_status.h"

namespace sinks::database {

/// What only a database sink has in its status.
struct DatabaseStatus final : base::StatusDetails {
  explicit DatabaseStatus(int64_t working) : connections(working) {}

  int64_t connections = 0;  ///< One for each shard that it writes. Standbys do not count.

  void add_to_json(base::Json& entry) const override;
  [[nodiscard]] std::shared_ptr<const base::StatusDetails> plus(const base::StatusDetails& other) const override;
  /// Null if the entry is not a database sink's.
  static std::shared_ptr<const DatabaseStatus> from_json(const base::Json& entry);
};

}  // namespace sinks::database
