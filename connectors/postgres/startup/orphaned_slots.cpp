#include "connectors/postgres/startup/orphaned_slots.h"

#include <algorithm>

#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/slot/slot.h"

namespace connectors::postgres {

namespace {

using base::Result;
using base::pg::Rows;

constexpr const char* kSlotsQuery = R"(
  select slot_name from pg_replication_slots where database = current_database() and plugin = 'pgoutput'
    and not temporary and (slot_name = $1 or starts_with(slot_name, 'waltide_')) order by 1)";

}  // namespace

Result<std::vector<OrphanedSlot>> find_orphaned_slots(base::pg::Connection& connection, const std::string& named_slot) {
  std::vector<OrphanedSlot> found;
  WT_ASSIGN(const Rows publications, connection.run("select pubname from pg_publication order by 1"));
  for (int row = 0; row < publications.size(); ++row) {
    WT_ASSIGN(const PublicationState state, read_publication(connection, publications.text(row, 0)));
    if (state.owner) found.push_back({publications.text(row, 0), state.slot, state.owner});
  }
  WT_ASSIGN(const Rows slots, connection.run(kSlotsQuery, {named_slot}));
  for (int row = 0; row < slots.size(); ++row) {
    if (std::ranges::count(found, slots.view(row, 0), &OrphanedSlot::slot) == 0)
      found.push_back({.slot = slots.text(row, 0)});
  }
  for (OrphanedSlot& orphan : found) {
    WT_ASSIGN(const SlotState slot, read_slot(connection, orphan.slot));
    if (!slot.usable_here) orphan.slot.clear();
    orphan.in_use = slot.usable_here && slot.active_pid != 0;
    orphan.held_bytes = slot.held_bytes;
  }
  return found;
}

Result<> drop_orphaned_slot(base::pg::Connection& connection, const OrphanedSlot& orphan) {
  // A source is often made read-only for its application when that moves away.
  WT_TRY(connection.run("set default_transaction_read_only = off"));
  // The publication records who owns the slot, so it goes last.
  if (!orphan.slot.empty()) {
    WT_TRY(evict_predecessor(connection, {.slot = orphan.slot, .take_over = true}));
    const Result<Rows> dropped = connection.run("select pg_drop_replication_slot($1)", {orphan.slot});
    if (!dropped) return base::within(dropped.error(), "cannot drop slot {}", orphan.slot);
  }
  if (!orphan.publication.empty()) {
    const Result<Rows> dropped = connection.run("drop publication " + base::pg::quote_name(orphan.publication));
    if (!dropped) return base::within(dropped.error(), "cannot drop publication {}", orphan.publication);
  }
  return {};
}

}  // namespace connectors::postgres
