#include "connectors/postgres/wal/backlog_plan.h"

#include <algorithm>

namespace connectors::postgres {
namespace {

using schemas::Lsn;

/// Reading this much again takes no time to speak of.
constexpr uint64_t kFreeRereadBytes = 32 << 20;

uint64_t distance(Lsn from, Lsn to) { return to > from ? to.value - from.value : 0; }

}  // namespace

bool is_worth_leaving_stream(const BacklogPosition& position, uint64_t threshold) {
  const uint64_t backlog = distance(position.reached, position.end);
  const uint64_t reread = distance(position.restart, position.reached);
  return backlog >= threshold && reread <= kMaxRereadBytes && reread <= backlog + kFreeRereadBytes;
}

uint64_t max_temporary_bytes(const BacklogPosition& position, Lsn end) {
  const uint64_t bytes = 2 * std::min(distance(position.restart, end), kMaxSpanBytes);
  return bytes > kResultMemoryBytes ? bytes : 0;
}

std::optional<Lsn> next_span_end(const BacklogPosition& position, Lsn began, uint64_t threshold) {
  const uint64_t backlog = distance(position.reached, position.end);
  const uint64_t reread = distance(position.restart, position.reached);
  if (backlog <= threshold / 4 || reread > kMaxRereadBytes || distance(began, position.reached) >= kMaxRoundBytes) {
    return std::nullopt;
  }
  // The first is short, so that events flow while the second is decoded.
  const uint64_t span = position.reached == began ? threshold / 2 + 1 : std::max(threshold, reread / 2);
  return Lsn(position.reached.value + std::min({span, backlog, kMaxSpanBytes}));
}

}  // namespace connectors::postgres
