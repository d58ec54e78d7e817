#pragma once

#include "sinks/clickhouse/client.h"
#include "sinks/clickhouse/table_layout.h"
#include "sinks/keyed/target.h"

namespace sinks::clickhouse {

/// The entry of a row, given each column's value in RowBinary. Its name is those of the sort key, in hexadecimal.
keyed::Entry make_entry(const keyed::Copy& copy, const StoredTable& table, std::span<const std::string_view> values);

/// Reads a copy's current rows for `verify`. It must not outlive its arguments.
class EntryReader {
 public:
  EntryReader(Client& client, const keyed::Copy& copy, const keyed::Target::EntryVisitor& visit)
      : client_(client), copy_(copy), table_(StoredTable::of(copy)), visit_(visit) {}

  base::Result<> scan();
  base::Result<> read(std::span<const std::string> names);

 private:
  /// Visits the rows that meet the condition, a page at a time.
  base::Result<> visit_where(const std::string& condition);
  /// Gives how many rows it has, and leaves the name of the last one in `last`.
  base::Result<size_t> visit_page(std::string_view page, std::string& last);
  /// The values of the sort key in an entry's name.
  [[nodiscard]] base::Result<std::vector<std::string>> sort_values(const std::string& name) const;
  /// The condition for the rows that sort after this entry.
  [[nodiscard]] base::Result<std::string> after(const std::string& name) const;

  Client& client_;
  const keyed::Copy& copy_;
  const StoredTable table_;
  const keyed::Target::EntryVisitor& visit_;
};

}  // namespace sinks::clickhouse
