#include "connectors/postgres/tables/inventory_writer.h"

#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "connectors/postgres/catalog/sizes.h"

namespace connectors::postgres {

using base::Result;

const Table* former_self(const Table& table, const std::map<schemas::TableName, Table>& tables) {
  for (const auto& [name, other] : tables) {
    const std::optional<Fingerprint>& print = other.progress.fingerprint;
    if (&other != &table && print && print->oid == table.facts->fingerprint.oid) return &other;
  }
  return nullptr;
}

Result<> InventoryWriter::take(SourceDatabase& database, const std::map<schemas::TableName, Table>& tables,
                               bool publish, int64_t complete_until_ms) {
  stream::TableInventory inventory{.selected = spec_.tables, .excluded = spec_.exclude_tables};
  const stream::TableInventory last = last_.value_or(stream::TableInventory());
  // A table that is selected only because the settings changed has no gap: nobody expected its earlier changes.
  const SourceSpec before{.tables = last.selected, .exclude_tables = last.excluded};
  stream::Gap gap{.from_ms = complete_until_ms,
                  .reason = "the table was new, and was written before it could be published"};
  for (const auto& [name, table] : tables) {
    if (!table.facts) continue;
    const std::string text = name.text();
    inventory.tables.insert(text);
    const auto awaited = last.awaited.find(text);
    const bool is_new = awaited != last.awaited.end() ||
                        (!last.tables.contains(text) && before.selects(name, table.facts->schema.ancestors));
    if (!is_new || table.progress.fingerprint || former_self(table, tables) != nullptr) continue;
    const int64_t since_ms = awaited != last.awaited.end() ? awaited->second : complete_until_ms;
    if (!table.capturable()) inventory.awaited[text] = since_ms;
    if (!table.capturable() || (!publish && awaited == last.awaited.end())) continue;
    WT_ASSIGN(const bool blank, database.is_blank(table.facts->relation.oid));
    if (blank) continue;
    gap.add(name, table.facts->schema.ancestors);
    gap.from_ms = std::min(gap.from_ms, since_ms);
  }
  if (inventory == last_) return {};
  for (const std::string& name : last.tables) {
    if (!inventory.tables.contains(name))
      base::log_info("source {}: table {} was dropped or renamed, or is no longer selected", spec_.name, name);
  }
  // The gap goes first, so that after a crash in between it is found again.
  gap.to_ms = base::unix_ms();
  if (!gap.tables.empty()) WT_TRY(stream::write_gap(client_, spec_.name, base::random_hex(8), gap));
  WT_TRY(stream::write_inventory(client_, spec_.name, inventory));
  last_ = std::move(inventory);
  return {};
}

}  // namespace connectors::postgres
