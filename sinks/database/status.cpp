#include "sinks/database/status.h"

#include "base/tasks/optional_json.h"

namespace sinks::database {

void DatabaseStatus::add_to_json(base::Json& entry) const { entry.set("connections", connections); }

std::shared_ptr<const base::StatusDetails> DatabaseStatus::plus(const base::StatusDetails& other) const {
  const auto* theirs = dynamic_cast<const DatabaseStatus*>(&other);
  return theirs == nullptr ? nullptr : std::make_shared<DatabaseStatus>(connections + theirs->connections);
}

std::shared_ptr<const DatabaseStatus> DatabaseStatus::from_json(const base::Json& entry) {
  const std::optional<int64_t> count = base::optional_number<int64_t>(entry["connections"]);
  return count ? std::make_shared<DatabaseStatus>(*count) : nullptr;
}

}  // namespace sinks::database
