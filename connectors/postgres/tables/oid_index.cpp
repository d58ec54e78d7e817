#include "connectors/postgres/tables/oid_index.h"

namespace connectors::postgres {

void OidIndex::index_fingerprints(std::map<schemas::TableName, Table>& tables) {
  by_fingerprint_.clear();
  for (auto& [name, table] : tables) {
    if (table.progress.fingerprint) by_fingerprint_.emplace(table.progress.fingerprint->oid, &table);
  }
}

void OidIndex::index_facts(std::map<schemas::TableName, Table>& tables) {
  by_facts_.clear();
  for (auto& [name, table] : tables) {
    if (table.capturable()) by_facts_.emplace(table.facts->relation.oid, &table);
  }
}

std::vector<Table*> OidIndex::captured_as(Oid relation) const {
  std::vector<Table*> tables;
  for (auto [entry, end] = by_fingerprint_.equal_range(relation); entry != end; ++entry) {
    const std::optional<Fingerprint>& print = entry->second->progress.fingerprint;
    if (print && print->oid == relation) tables.push_back(entry->second);
  }
  return tables;
}

const Table* OidIndex::former_self(const Table& table) const {
  for (const Table* other : captured_as(table.facts->fingerprint.oid)) {
    if (other != &table) return other;
  }
  return nullptr;
}

Table* OidIndex::capturable_as(Oid relation) const {
  const auto found = by_facts_.find(relation);
  return found == by_facts_.end() ? nullptr : found->second;
}

}  // namespace connectors::postgres
