#include "connectors/postgres/slot/continuity.h"

#include "base/text/text.h"

namespace connectors::postgres {
namespace {

using schemas::lsn_text;

constexpr std::string_view kMendsItself = "none is needed, since the source copies its tables again";

}  // namespace

base::Json LastTransaction::to_json() const { return base::Json::array({lsn_text(lsn), unix_ms, is_commit}); }

LastTransaction LastTransaction::from_json(const base::Json& json) {
  std::vector<base::Json> parts = json.items();
  parts.resize(3);
  return {schemas::parse_lsn(parts[0].text()).value_or(schemas::Lsn()), parts[1].integer(), parts[2].boolean()};
}

Verdict judge(const Evidence& evidence, const Options& options) {
  const SlotState& slot = evidence.slot;
  if (evidence.logged.system_id != evidence.found.system_id || evidence.logged.database != evidence.found.database) {
    return {"the source is now another server or database"};
  }
  if (!evidence.publication_exists) return {fmt::format("publication {} no longer exists", options.publication)};
  if (!evidence.noted_loss.empty()) return {evidence.noted_loss};
  const bool usable = slot.exists && !slot.invalidated;
  if (evidence.logged.timeline != evidence.found.timeline) {
    if (!evidence.fork) {
      return {fmt::format("the server is on timeline {}, which does not come from the log's timeline {}",
                          evidence.found.timeline, evidence.logged.timeline)};
    }
    // An event beyond the mark is at its commit, and a commit that starts at the fork is not in the server's history.
    if (*evidence.fork < evidence.marked ||
        (*evidence.fork <= evidence.log_end && evidence.log_end > evidence.marked)) {
      return {fmt::format("the server's timeline diverged at {}, before the log's end at {}", lsn_text(*evidence.fork),
                          lsn_text(evidence.log_end)),
              usable && slot.confirmed <= *evidence.fork && *evidence.fork <= evidence.marked ? evidence.fork
                                                                                              : std::nullopt};
    }
  }
  if (!slot.exists) return {fmt::format("replication slot {} no longer exists", options.slot)};
  if (slot.invalidated) return {fmt::format("PostgreSQL has invalidated replication slot {}", options.slot)};
  if (evidence.server_end < evidence.log_end) return {"the database has gone back to before the end of the log"};
  if (slot.confirmed <= evidence.marked) return {"", evidence.marked};
  // What lies beyond the mark must not come again under new ids.
  return {fmt::format("replication slot {} is at {}, past the log's {}", options.slot, lsn_text(slot.confirmed),
                      lsn_text(evidence.marked)),
          slot.confirmed > evidence.log_end ? std::optional(slot.confirmed) : std::nullopt};
}

std::optional<schemas::Lsn> fork_from(uint32_t timeline, std::string_view history) {
  for (const std::string_view line : base::split(history, '\n')) {
    const std::vector<std::string_view> fields = base::split(line, '\t');
    if (fields.size() > 1 && base::parse_number<uint32_t>(fields[0]) == timeline) return schemas::parse_lsn(fields[1]);
  }
  return std::nullopt;
}

base::Failure history_lost(std::string_view reason) { return base::transient("{}", reason).fix("{}", kMendsItself); }

bool is_history_lost(const base::Error& error) { return error.fix == kMendsItself; }

}  // namespace connectors::postgres
