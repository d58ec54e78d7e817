#pragma once

#include "connectors/postgres/catalog/catalog.h"

namespace connectors::postgres {

/// Some of the rows that have gone longest without a change. After a rewrite they are as it left them, so they show
/// what it did to a column, which the catalog does not.
struct RowSample {
  using Values = std::vector<std::optional<std::string>>;

  std::vector<Values> rows;  ///< As events have them. Empty if the table could not be read.
  std::string writer;        ///< The one transaction that wrote them.
  bool is_older = false;     ///< That is older than the horizon that was asked about.
  bool is_outdated = false;  ///< The table is no longer as it was scanned.

  /// The value that more than half of them have in a column. Otherwise NULL.
  [[nodiscard]] std::optional<std::string> usual_value(size_t column) const;
};

/// A horizon of zero is none.
base::Result<RowSample> sample_rows(base::pg::Connection& connection, const TableFacts& table, Xid xmin_horizon);

}  // namespace connectors::postgres
