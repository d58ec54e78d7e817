#include "connectors/postgres/startup/server_identity.h"

#include <algorithm>

#include "connectors/postgres/slot/continuity.h"

namespace connectors::postgres {
namespace {

constexpr std::string_view kIfMeant =
    "run once with --take-over, which makes the replicas follow this server, also where that removes rows";

/// A standby that takes over can lack the last transactions too. But it was running at the time, and close behind.
bool was_recovered_to_the_past(const FoundServer& found, const LastTransaction& last) {
  constexpr int64_t kMaxStandbyLagMs = 60'000;
  return found.fork && last.is_commit && *found.fork <= last.lsn &&
         (found.started_ms > last.unix_ms || last.unix_ms - found.replayed_ms > kMaxStandbyLagMs);
}

}  // namespace

bool may_be_restored(const stream::Origin& logged, const stream::Origin& found) {
  return logged.timeline == found.timeline && logged.started != found.started;
}

base::Failure restored_server(std::string_view source, const stream::Origin& found, std::string_view reason) {
  return base::fail("{} may be an older copy of the server that source {} came from: it was started anew, and {}",
                    found.address, source, reason)
      .fix("see that the URL leads to the right server; if it does, {}", kIfMeant);
}

base::Result<> check_server_identity(const stream::Mark& last, const FoundServer& found, std::string_view source) {
  const stream::Origin& logged = *last.origin;
  const stream::Origin& origin = found.origin;
  if (logged.system_id != origin.system_id || logged.database != origin.database) {
    return base::fail("the topics of source {} were filled from database {} of server {}, and this is {} of server {}",
                      source, logged.database, logged.system_id, origin.database, origin.system_id)
        .fix("correct the source's URL; if the database has moved, run once with --take-over to copy it again");
  }
  if (logged.started == origin.started && logged.timeline == origin.timeline) return {};
  if (logged.timeline != origin.timeline && !found.fork) {
    return base::fail(
               "{} is on timeline {}, which does not follow timeline {} of source {}, so it is a former primary or a "
               "copy",
               origin.address, origin.timeline, logged.timeline, source)
        .fix("bring the present primary back, or correct the URL; if that is gone for good, {}", kIfMeant);
  }
  // A standby that takes over has the same address as the primary, or one that the URL has listed beside that.
  const bool is_expected = logged.address.empty() || origin.address == logged.address ||
                           (found.fork && std::ranges::count(logged.addresses, origin.address) > 0);
  if (!is_expected) {
    return base::fail("source {} came from the server at {}, and {} is another with the same past, such as a clone",
                      source, logged.address, origin.address)
        .fix("correct the URL; if the database has moved or failed over to there, {}", kIfMeant);
  }
  if (origin.address == logged.address &&
      was_recovered_to_the_past(found, LastTransaction::from_json(last.source_state["witness"])))
    return restored_server(source, origin, "its timeline begins before the log ends");
  if (!may_be_restored(logged, origin)) return {};
  if (found.wal_end < last.lsn) return restored_server(source, origin, "its WAL ends before the log does");
  if (!found.slot.exists) return restored_server(source, origin, fmt::format("lacks slot {}", logged.slot));
  return {};
}

base::Result<> check_node_identity(const stream::Mark& last, const SlotState& slot, const PublicationState& publication,
                                   const Options& options) {
  if (slot.confirmed <= last.lsn || !publication.owner || *publication.owner == options.owner) return {};
  return base::fail("slot {} has gone on beyond this log, and was last read by {}, so this is an older copy of that",
                    options.slot, owner_text(*publication.owner))
      .fix("stop this copy; if the other is gone for good, run once with --take-over");
}

base::Failure slot_is_in_use(const PublicationState& publication, const Options& options) {
  return base::fail("another Waltide process is reading slot {}{}, so this may be a second copy of its data folder",
                    options.slot, publication.owner ? " for " + owner_text(*publication.owner) : "")
      .fix("stop this copy; to have it replace the other, stop that and run once with --take-over");
}

}  // namespace connectors::postgres
