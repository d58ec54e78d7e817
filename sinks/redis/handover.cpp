#include "sinks/redis/handover.h"

namespace sinks::redis {
namespace {

using base::Result;

constexpr size_t kCommitCommands = 500;

bool is_same_table(const StoredCopy& one, const StoredCopy& other) {
  return one.table == other.table || (one.table_oid != 0 && one.table_oid == other.table_oid);
}

}  // namespace

std::map<std::string, int64_t> Handover::related_places(const StoredCopy& copy) const {
  std::map<std::string, int64_t> places;
  for (const auto& [id, other] : state_.copies) {
    if (is_same_table(copy, other) && other.place != copy.place && copy.stream.empty() && other.stream.empty() &&
        may_overlap(copy.place, other.place))
      places[other.place] = std::max(places[other.place], other.serial);
  }
  return places;
}

Result<std::vector<Handover::Claims>> Handover::find_claims(const std::map<std::string, int64_t>& places,
                                                            int64_t serial, std::span<const std::string> names) {
  std::vector<Claims> claims(names.size());
  for (const auto& [place, its_serial] : places) {
    WT_ASSIGN(const std::vector<bool> owned, state_.owns(place, names));
    const std::unordered_set<std::string>& written = written_[place];
    const bool is_newer = its_serial > serial;
    for (size_t at = 0; at < names.size(); ++at) {
      if (owned[at]) (is_newer ? claims[at].newer_owns : claims[at].older_owns) = true;
      if (is_newer && written.contains(names[at])) claims[at].newer_writes = true;
    }
  }
  return claims;
}

Result<> Handover::prepare(const keyed::CopyWrites& writes, RowEncoder& encoder) {
  const StoredCopy& copy = state_.copies.at(writes.copy->id);
  const std::map<std::string, int64_t> places = related_places(copy);
  if (places.empty()) return {};
  std::vector<const keyed::Write*> fresh;
  std::vector<std::string> names;
  for (const keyed::Write& write : writes.writes) {
    if (encoder.null_in_name(write.row) != nullptr) continue;
    const std::string& name = *written_[copy.place].emplace(encoder.name(write.row)).first;
    if (copy.has_had(write)) continue;
    fresh.push_back(&write);
    names.push_back(name);
  }
  WT_ASSIGN(const std::vector<Claims> claims, find_claims(places, copy.serial, names));
  WT_ASSIGN(const std::vector<bool> owned, state_.owns(copy.place, names));

  const std::string hash = state_.names_key(copy.place);
  const bool sets = encoder.settings().mode == Mode::kSet;
  std::vector<Command> commands;
  for (size_t at = 0; at < names.size(); ++at) {
    const Claims& claim = claims[at];
    // An invalidation goes ahead, as the newer copy would reject a key that the application has cached.
    if (claim.newer_owns || (sets && claim.newer_writes)) {
      left_out_.insert(fresh[at]);
      // The key outlasts the newer copy if this one has it on record, so it must then have this row.
      if (owned[at] && (fresh[at]->removes || !claim.newer_writes))
        commands.push_back({"HDEL", hash, names[at], '\0' + names[at]});
    } else if (sets && claim.older_owns && !owned[at]) {
      commands.push_back({"HSET", hash, names[at], "0="});
    }
  }
  for (size_t at = 0; at < commands.size(); at += kCommitCommands)
    WT_TRY(state_.commit(std::span(commands).subspan(at, std::min(kCommitCommands, commands.size() - at)), {&hash, 1}));
  return {};
}

}  // namespace sinks::redis
