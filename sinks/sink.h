#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/tasks/worker.h"
#include "schemas/position.h"
#include "schemas/table.h"
#include "stream/client/client.h"

/// A sink is a base::Worker that delivers the events of some tables to one target, as one consumer group.
///
/// - It takes rows only from the log, and never from the source's database, apart from a hook's lookups.
/// - It delivers the events of one key in order, and drops those that a deposed source repeated.
/// - It commits to its group only offsets below which everything is delivered. Lag is measured against those.
/// - It never silently skips a gap in the log, or an event that it cannot deliver: its status says so.
namespace sinks {

/// One entry of a sink's `from`.
struct Selection {
  std::string source;
  std::string tables = "*";  ///< schema.table, where * stands for any run of characters.

  auto operator<=>(const Selection&) const = default;
};

/// A position after every change that a source's database has committed, and before any to come. Nothing if unknown.
using FindCurrentPosition = std::function<std::optional<schemas::Position>(const std::string& source)>;

struct SinkSpec {
  std::string pipeline;
  std::string name;
  std::vector<Selection> from;
  std::vector<std::string> topics;  ///< Plain ones, which applications write. Only hooks read them.

  [[nodiscard]] std::string full_name() const { return pipeline + "." + name; }
  [[nodiscard]] std::string group() const { return "waltide." + full_name(); }
  /// Each source once, in order of appearance.
  [[nodiscard]] std::vector<std::string> sources() const;
  /// As in SQL, a table's name includes the tables that inherit from it.
  [[nodiscard]] bool selects(std::string_view source, const schemas::TableName& table,
                             std::span<const schemas::TableName> ancestors = {}) const;
  /// The same, and a table stays selected through renames until another takes its name.
  [[nodiscard]] bool follows(std::string_view source, const schemas::TableSchema& table) const;
};

}  // namespace sinks
