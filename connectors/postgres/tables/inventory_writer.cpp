#include "connectors/postgres/tables/inventory_writer.h"

#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "connectors/log/gaps.h"
#include "connectors/postgres/catalog/sizes.h"

namespace connectors::postgres {

using base::Result;

namespace {

/// For the gap that only hooks with `per: transaction` have. A node of release 0.1.0 goes by this, and few hooks take
/// it.
constexpr const char* kFirstRowOps = "r";

}  // namespace

bool was_partition(const TableFacts& table, const std::map<schemas::TableName, Table>& tables) {
  const std::string oid = std::to_string(table.fingerprint.oid);
  return std::ranges::any_of(tables, [&](const auto& other) {
    const std::optional<Fingerprint>& print = other.second.progress.fingerprint;
    return print && print->partition(oid) != nullptr;
  });
}

bool InventoryWriter::is_new(const schemas::TableSchema& table) const {
  if (!last_) return false;
  if (last_->awaited.contains(table.name.text())) return true;
  // A table that is selected only because the settings changed is not new: nobody expected its earlier changes.
  return !last_->tables.contains(table.name.text()) &&
         SourceSpec{.tables = last_->selected, .exclude_tables = last_->excluded}.selects(table.name, table.ancestors);
}

Result<std::vector<InventoryWriter::NewTable>> InventoryWriter::take(SourceDatabase& database,
                                                                     const std::map<schemas::TableName, Table>& tables,
                                                                     const OidIndex& oids, bool publish,
                                                                     int64_t complete_until_ms) {
  stream::TableInventory inventory{.selected = spec_.tables, .excluded = spec_.exclude_tables};
  const stream::TableInventory last = last_.value_or(stream::TableInventory());
  std::map<std::string, stream::Gap> gaps;  // By their ops.
  std::vector<NewTable> created;
  for (const auto& [name, table] : tables) {
    if (!table.facts) continue;
    const schemas::TableSchema& schema = table.facts->schema;
    const std::string text = schema.name.text();
    inventory.tables.insert(text);
    for (const schemas::TableName& former : schema.former_names) inventory.renamed[former.text()] = text;
    const auto awaited = last.awaited.find(text);
    if (!is_new(schema) || table.progress.fingerprint || oids.former_self(table) != nullptr) continue;
    // It stays awaited until the next catalog scan, so that it is still new after a crash.
    const int64_t since_ms = inventory.awaited[text] =
        awaited != last.awaited.end() ? awaited->second : complete_until_ms;
    if (!table.capturable()) continue;
    if (!publish && awaited == last.awaited.end()) {
      inventory.awaited.erase(text);
      continue;
    }
    WT_ASSIGN(const bool blank, database.is_blank(schema.oid));
    const auto add_gap = [&](const std::string& ops, const char* reason) {
      stream::Gap& gap =
          gaps.try_emplace(ops, stream::Gap{.from_ms = since_ms, .reason = reason, .ops = ops}).first->second;
      gap.add(schema);
      gap.from_ms = std::min(gap.from_ms, since_ms);
    };
    if (was_partition(*table.facts, tables)) {
      if (!blank) add_gap("", "the table was a partition, and may have been written before it could be published");
      continue;
    }
    created.push_back({name});
    if (blank) continue;
    if (!table.facts->logged.is_outbox) {
      add_gap(kFirstRowOps, "the table was new, and its first rows come apart from the transactions that wrote them");
    } else if (!publish || !table.facts->owned) {
      add_gap("c", "the outbox was new, and had rows before an administrator published it");
    }
    WT_ASSIGN(const ChangeCounts counts, database.count_changes(schema.oid));
    const UnpublishedChanges unpublished(since_ms, base::now());
    const std::string ops = unpublished.missed_ops(counts);
    ops.empty() ? void(created.back().unpublished = unpublished) : add_gap(ops, UnpublishedChanges::kReason);
  }
  for (const std::string& name : last.tables) {
    if (!inventory.tables.contains(name) && !inventory.renamed.contains(name))
      base::log_info("source {}: table {} was dropped, or is no longer selected", spec_.name, name);
  }
  // The gaps go first, so that after a crash in between they are found again.
  for (auto& [ops, gap] : gaps) {
    gap.to_ms = base::unix_ms();
    gap.only_transactions = ops == kFirstRowOps;
    WT_TRY(write_gap(client_, spec_, base::random_hex(8), gap));
  }
  if (inventory != last_) WT_TRY(stream::write_inventory(client_, spec_.name, inventory));
  last_ = std::move(inventory);
  return created;
}

}  // namespace connectors::postgres
