#include "sinks/keyed/apply/other_sources.h"

#include "sinks/keyed/state/sink_state.h"

namespace sinks::keyed {

base::Result<OtherSources::Places> OtherSources::places() {
  Places places;
  for (const std::string& source : spec_.sources()) {
    if (source == own_) continue;
    std::unique_ptr<Target>& target = targets_[source];
    if (!target) {
      WT_ASSIGN(target, options_.connect(spec_, source, stop_));
    }
    WT_ASSIGN(const StateRecords records, target->load());
    WT_ASSIGN(const SinkState state, SinkState::decode(records));
    for (const auto& [topic, table] : state.tables) {
      if (table.newest() == nullptr || table.is_left_out) continue;
      // The settings may have moved it since.
      const base::Result<Copy> planned = options_.plan(source, table.newest()->copy.shape);
      if (planned) places[planned->layout.place] = source + "." + table.name;
    }
  }
  return places;
}

}  // namespace sinks::keyed
