#pragma once

#include <map>

#include "connectors/postgres/tables/table.h"

namespace connectors::postgres {

/// Finds tables by OID without looking at them all. It is made anew for each catalog scan, and gives them in the order
/// of their names then.
class OidIndex {
 public:
  /// Call before the tables take the scan's facts.
  void index_fingerprints(std::map<schemas::TableName, Table>& tables);
  /// Call once they have.
  void index_facts(std::map<schemas::TableName, Table>& tables);

  /// The tables that were captured as this relation before the scan, and have not become another since.
  [[nodiscard]] std::vector<Table*> captured_as(Oid relation) const;
  /// The table that this one was captured as under an earlier name, or null.
  [[nodiscard]] const Table* former_self(const Table& table) const;
  /// The table that the scan found to be this relation, if it can be captured. Otherwise null.
  [[nodiscard]] Table* capturable_as(Oid relation) const;

 private:
  std::multimap<Oid, Table*> by_fingerprint_;
  std::map<Oid, Table*> by_facts_;
};

}  // namespace connectors::postgres
