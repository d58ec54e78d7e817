#pragma once

#include <set>

#include "schemas/table.h"
#include "stream/control_log.h"

/// The control records that pass between a source and its sinks.
namespace stream {

/// Asks a source to copy tables again. For each table whose topic has ever had a record, the source then writes a
/// truncate with the resync flag, followed by all rows. Its marks say `copying` until the last row. Returns the offset
/// of the last control record.
base::Result<int64_t> request_resync(const Client& client, std::string_view source,
                                     std::span<const schemas::TableName> tables, std::string_view reason);

/// The newest request for a table, or null. Its body has the `reason`.
const ControlRecord* find_resync(const ControlLog& control, std::string_view source, const schemas::TableName& table);

/// Changes that a source has missed for good. A new copy corrects the tables, but hooks have missed events. The gap's
/// control record is durable before the source writes any event that follows the gap.
struct Gap {
  std::vector<schemas::TableName> tables;
  int64_t from_ms = 0;
  int64_t to_ms = 0;
  std::string reason;
  int64_t offset = 0;               ///< Of its control record, once that has been read back.
  std::string ops;                  ///< The kinds of event that are missing, as the letters of Op. Empty if any may be.
  bool only_old_rows = false;       ///< No event is missing, but their old rows may have been wrong.
  bool only_transactions = false;   ///< No event is missing, but some come apart from their transactions.
  std::vector<std::string> topics;  ///< Patterns for the routed topics that lack events. A * is any run of characters.

  /// Lists a table under each name that a hook may select it by.
  void add(const schemas::TableSchema& table);
};

/// A gap replaces an earlier one with the same `id`, which a source may have written before it crashed.
base::Result<> write_gap(const Client& client, std::string_view source, std::string_view id, const Gap& gap);

std::optional<Gap> find_gap(const ControlLog& control, std::string_view source, std::string_view id);

/// A source's gaps, oldest first. Without a `source`, those of all.
std::vector<Gap> find_gaps(const ControlLog& control, std::string_view source);

/// A topic that a source writes an outbox's events, logical messages or transaction boundaries to.
struct RoutedTopic {
  std::string topic;
  std::vector<int64_t> starts;  ///< For each partition that the source uses, where it began to write.
};

/// Call before the source writes the topic's first record, so that it looks there after a crash.
base::Result<> list_routed_topic(const Client& client, std::string_view source, const RoutedTopic& topic);
std::vector<RoutedTopic> find_routed_topics(const ControlLog& control, std::string_view source);

/// The tables that a source's database has and that it selects, by their names' text.
struct TableInventory {
  std::set<std::string> tables;
  std::map<std::string, int64_t> awaited;  ///< New ones that cannot be captured yet, and when they were last absent.
  std::vector<std::string> selected;       ///< The source's include patterns. `excluded` has its exclude patterns.
  std::vector<std::string> excluded;
  std::map<std::string, std::string> renamed;  ///< A table's present name, by each former one.

  bool operator==(const TableInventory&) const = default;
};

base::Result<> write_inventory(const Client& client, std::string_view source, const TableInventory& inventory);

/// Nothing if the source has never looked at its database.
std::optional<TableInventory> find_inventory(const ControlLog& control, std::string_view source);

}  // namespace stream
