#pragma once

#include "app/verify/replica.h"

namespace app::verify {

/// The most keys that one statement looks up.
inline constexpr size_t kKeysPerLookup = 200;

/// The cells of these columns as one text, which differs for each key that the source could have.
std::string join_key(schemas::Row row, std::span<const size_t> columns);
/// The reverse, as views of `key`. Nothing if it is not a key that the source could have.
std::optional<std::vector<schemas::Cell>> split_key(std::string_view key, size_t count);

/// Reads one table of the source, on a connection of its own. It does so in short statements, so that it holds no lock
/// for long.
class SourceReader {
 public:
  /// `row` is as an event has it, after masks. `version` changes whenever the row is written, and is empty unless it
  /// was asked for.
  using Visitor = std::function<base::Result<>(schemas::Row row, schemas::Row extras, std::string_view version)>;
  /// Given an SQL condition that picks some rows.
  using OnCondition = std::function<base::Result<>(const std::string&)>;

  /// `pair` must outlive it.
  static base::Result<SourceReader> open(Replica& replica, const TablePair& pair);

  /// Divides the whole table into ranges.
  base::Result<> for_each_range(const OnCondition& visit);
  /// Divides the rows with these keys, which are from join_key(), into groups. Gives up with false at a key that is not
  /// of the table's types.
  base::Result<bool> for_each_lookup(std::span<const std::string> keys, const OnCondition& visit);
  /// `extras` are SQL expressions to read with each row.
  base::Result<> scan(const std::string& condition, std::span<const std::string> extras, bool with_versions,
                      const Visitor& visit);

  /// With synchronous replication a commit reaches the sink before the source shows it. This waits for those that may
  /// have. False if they take too long.
  base::Result<bool> await_commits();

  /// The table, for a FROM clause.
  [[nodiscard]] std::string relation() const;
  [[nodiscard]] bool masks_rows() const { return !projection_.changes_nothing(); }
  [[nodiscard]] base::pg::Connection& connection() { return connection_; }

 private:
  SourceReader(const TablePair& pair, base::pg::Connection connection, connectors::Projection projection,
               std::stop_token stop)
      : pair_(pair), connection_(std::move(connection)), projection_(std::move(projection)), stop_(std::move(stop)) {}

  [[nodiscard]] std::string key_literal(schemas::Row cells) const;
  base::Result<> for_each_page_range(const OnCondition& visit);

  const TablePair& pair_;
  base::pg::Connection connection_;
  connectors::Projection projection_;
  std::stop_token stop_;
};

}  // namespace app::verify
