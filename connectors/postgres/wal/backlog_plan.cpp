#include "connectors/postgres/wal/backlog_plan.h"

#include <algorithm>

namespace connectors::postgres {
namespace {

using schemas::Lsn;

/// Reading this much again takes no time to speak of.
constexpr uint64_t kFreeRereadBytes = 32 << 20;

uint64_t distance(Lsn from, Lsn to) { return to > from ? to.value - from.value : 0; }

}  // namespace

bool is_worth_leaving_stream(const BacklogPlace& place, uint64_t threshold) {
  const uint64_t backlog = distance(place.reached, place.end);
  const uint64_t reread = distance(place.restart, place.reached);
  return backlog >= threshold && reread <= kMostRereadBytes && reread <= backlog + kFreeRereadBytes;
}

uint64_t most_temporary_bytes(const BacklogPlace& place, Lsn end) {
  const uint64_t bytes = 2 * std::min(distance(place.restart, end), kMostSpanBytes);
  return bytes > kResultMemoryBytes ? bytes : 0;
}

std::optional<Lsn> next_span_end(const BacklogPlace& place, Lsn began, uint64_t threshold) {
  const uint64_t backlog = distance(place.reached, place.end);
  const uint64_t reread = distance(place.restart, place.reached);
  if (backlog <= threshold / 4 || reread > kMostRereadBytes || distance(began, place.reached) >= kMostRoundBytes) {
    return std::nullopt;
  }
  // The first is short, so that events flow while the second is decoded.
  const uint64_t span = place.reached == began ? threshold / 2 + 1 : std::max(threshold, reread / 2);
  return Lsn(place.reached.value + std::min({span, backlog, kMostSpanBytes}));
}

}  // namespace connectors::postgres
