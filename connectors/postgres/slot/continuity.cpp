#include "connectors/postgres/slot/continuity.h"

#include "base/text/text.h"

namespace connectors::postgres {
namespace {

using schemas::lsn_text;

constexpr std::string_view kRepairsItself = "none is needed, since the source copies its tables again";

}  // namespace

base::Json LastTransaction::to_json() const { return base::Json::array({lsn_text(lsn), unix_ms, is_commit}); }

LastTransaction LastTransaction::from_json(const base::Json& json) {
  std::vector<base::Json> parts = json.items();
  parts.resize(3);
  return {schemas::parse_lsn(parts[0].text()).value_or(schemas::Lsn()), parts[1].integer(), parts[2].boolean()};
}

ResumeDecision decide_resume(const ContinuityFacts& facts, const Options& options) {
  const SlotState& slot = facts.slot;
  if (facts.logged.system_id != facts.found.system_id || facts.logged.database != facts.found.database) {
    return {"the source is now another server or database"};
  }
  if (!facts.publication_exists) return {fmt::format("publication {} no longer exists", options.publication)};
  if (!facts.recorded_loss.empty()) return {facts.recorded_loss};
  const bool usable = slot.exists && !slot.invalidated;
  if (facts.logged.timeline != facts.found.timeline) {
    if (!facts.fork) {
      return {fmt::format("the server is on timeline {}, which does not come from the log's timeline {}",
                          facts.found.timeline, facts.logged.timeline)};
    }
    // An event beyond the mark is at its commit, and a commit that starts at the fork is not in the server's history.
    if (*facts.fork < facts.marked || (*facts.fork <= facts.log_end && facts.log_end > facts.marked)) {
      return {fmt::format("the server's timeline diverged at {}, before the log's end at {}", lsn_text(*facts.fork),
                          lsn_text(facts.log_end)),
              usable && slot.confirmed <= *facts.fork && *facts.fork <= facts.marked ? facts.fork : std::nullopt};
    }
  }
  if (!slot.exists) return {fmt::format("replication slot {} no longer exists", options.slot)};
  if (slot.invalidated) return {fmt::format("PostgreSQL has invalidated replication slot {}", options.slot)};
  if (facts.server_end < facts.log_end) return {"the database has gone back to before the end of the log"};
  if (slot.confirmed <= facts.marked) return {"", facts.marked};
  // Events beyond the mark must not be written again under new ids.
  return {fmt::format("replication slot {} is at {}, past the log's {}", options.slot, lsn_text(slot.confirmed),
                      lsn_text(facts.marked)),
          slot.confirmed > facts.log_end ? std::optional(slot.confirmed) : std::nullopt};
}

std::optional<schemas::Lsn> fork_from(uint32_t timeline, std::string_view history) {
  for (const std::string_view line : base::split(history, '\n')) {
    const std::vector<std::string_view> fields = base::split(line, '\t');
    if (fields.size() > 1 && base::parse_number<uint32_t>(fields[0]) == timeline) return schemas::parse_lsn(fields[1]);
  }
  return std::nullopt;
}

base::Failure history_lost(std::string_view reason) { return base::transient("{}", reason).fix("{}", kRepairsItself); }

bool is_history_lost(const base::Error& error) { return error.fix == kRepairsItself; }

}  // namespace connectors::postgres
