#include "sinks/hook/state/barrier_clearance.h"

#include <fmt/core.h>

#include <array>

#include "base/text/text.h"

namespace sinks::hook {
namespace {

using schemas::Position;

constexpr size_t kMaxPendingBytes = 1800;

/// Half as long as a position's own text.
std::string short_text(const Position& position) {
  return fmt::format("{}-{}-{}-{}", position.generation, position.lsn.value, position.ordinal, position.sub);
}

std::optional<Position> parse_short(std::string_view text) {
  const std::vector<std::string_view> parts = base::split(text, '-');
  std::array<uint64_t, 4> numbers{};
  if (parts.size() != numbers.size()) return std::nullopt;
  for (size_t at = 0; at < numbers.size(); ++at) {
    const auto number = base::parse_number<uint64_t>(parts[at]);
    if (!number) return std::nullopt;
    numbers.at(at) = *number;
  }
  return Position{static_cast<uint32_t>(numbers[0]), schemas::Lsn(numbers[1]), numbers[2],
                  static_cast<uint32_t>(numbers[3])};
}

}  // namespace

std::string BarrierClearance::text() const {
  std::string list;
  for (const Position& position : pending) {
    list += " " + short_text(position);
    if (list.size() > kMaxPendingBytes) return fmt::format("-1 {}{}", short_text(position), list);
  }
  return fmt::format("{} {}{}", read_to, horizon ? short_text(*horizon) : "-", list);
}

std::optional<BarrierClearance> BarrierClearance::parse(std::string_view text) {
  const std::vector<std::string_view> fields = base::split(text, ' ');
  if (fields.size() < 2) return std::nullopt;
  BarrierClearance clearance{parse_short(fields[1]), {}, base::parse_number<int64_t>(fields[0]).value_or(-1)};
  for (const std::string_view field : std::span(fields).subspan(2)) {
    const std::optional<Position> position = parse_short(field);
    if (!position) return std::nullopt;
    clearance.pending.insert(*position);
  }
  return clearance;
}

}  // namespace sinks::hook
