#include "connectors/postgres/wal/snapshot.h"

#include <algorithm>

#include "base/text/text.h"

namespace connectors::postgres {

base::Result<Snapshot> Snapshot::parse(std::string_view text) {
  const std::vector<std::string_view> parts = base::split(text, ':');
  bool valid = parts.size() == 3;
  const auto low_half = [&](std::string_view digits) {
    const auto number = base::parse_number<uint64_t>(digits);
    valid = valid && number;
    return static_cast<Xid>(number.value_or(0));
  };
  Snapshot snapshot;
  if (valid) snapshot.first_unstarted_ = low_half(parts[1]);
  if (valid && !parts[2].empty()) {
    for (const std::string_view id : base::split(parts[2], ',')) snapshot.running_.push_back(low_half(id));
  }
  if (!valid) return base::fail("PostgreSQL gave the snapshot '{}', which cannot be read", text);
  std::ranges::sort(snapshot.running_);
  return snapshot;
}

bool Snapshot::sees(Xid committed) const {
  return static_cast<int32_t>(committed - first_unstarted_) < 0 && !std::ranges::binary_search(running_, committed);
}

}  // namespace connectors::postgres
