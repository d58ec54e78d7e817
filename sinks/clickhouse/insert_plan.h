#pragma once

#include "sinks/clickhouse/table_layout.h"
#include "sinks/clickhouse/value_encoder.h"
#include "sinks/keyed/target.h"

namespace sinks::clickhouse {

/// Turns the writes to one copy, in one shape, into an insert. No I/O.
class InsertPlan {
 public:
  struct Encoded {
    std::string body;              ///< In RowBinaryWithNamesAndTypes. Empty if there are no rows.
    uint64_t highest_version = 0;  ///< Of those rows.
  };

  InsertPlan(const std::string& database, const keyed::Copy& copy);

  [[nodiscard]] const StoredTable& table() const { return table_; }
  /// Up to its FORMAT.
  [[nodiscard]] const std::string& sql() const { return sql_; }

  /// It adds to `rejections`.
  Encoded encode(std::span<const keyed::Write> writes, ValueEncoder& encoder,
                 std::vector<keyed::Rejection>& rejections) const;

 private:
  /// Gives the column whose value does not fit, if any. A part of the row has been appended then.
  std::optional<size_t> append_row(base::ByteWriter& out, const keyed::Write& write, bool removes,
                                   ValueEncoder& encoder) const;

  StoredTable table_;
  std::string sql_;
  std::string header_;
};

}  // namespace sinks::clickhouse
