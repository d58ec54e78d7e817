#pragma once

#include <stop_token>

#include "base/net/http_client.h"
#include "sinks/database/options.h"
#include "sinks/keyed/target.h"

namespace sinks::keyed {

/// How a kind's target wants to be written to.
struct Traits {
  /// Changes are collected until this long after the last write, unless they fill a batch.
  base::Millis write_interval{0};
  size_t batch_bytes = 8 << 20;
  /// Copies with the same place are not apart, and users see a write to any of them. So only the newest is written to.
  bool builds_in_place = false;
};

/// An entry of a setting that can differ between tables.
struct TableSetting {
  Selection tables;  ///< With an empty source for any.
  base::Json value;
};

/// What one sink's kind has read from its own key, and all that follows from it without I/O. Immutable.
class TargetConfig {
 public:
  struct Access {
    std::string owner;               ///< The sink's full name, a slash, and the source's name.
    bool replaces_existing = false;  ///< The sink has `existing: replace`.
    base::TlsFiles tls;
    std::stop_token stop;  ///< Ends any wait with a transient error.
  };

  virtual ~TargetConfig() = default;

  [[nodiscard]] virtual Traits traits() const = 0;
  /// `name` is the table's after `rename`. Fails if the target cannot keep the table with these settings.
  virtual base::Result<Layout> lay_out(const std::string& source, const schemas::TableSchema& shape,
                                       const schemas::TableName& name) const = 0;
  /// Whether Target::alter() can turn one into the other, so that its rows are those that a new copy would have. They
  /// have the same place, and schemas::keeps_rows() holds for their shapes. Otherwise the table is built again.
  [[nodiscard]] virtual bool can_alter(const Copy& from, const Copy& to) const = 0;
  /// Fails if the settings do not suit a table of the source, though it has a layout. `shape` has its `objects`.
  virtual base::Result<> check_table(const schemas::TableSchema& /*shape*/, const Layout& /*layout*/) const {
    return {};
  }
  /// Its settings that are by table, under their keys. `check` warns of an entry that matches no table.
  [[nodiscard]] virtual std::map<std::string, std::vector<TableSetting>> table_settings() const { return {}; }
  /// Fails if the target has no rows that `verify` could compare.
  virtual base::Result<> check_verifiable() const { return {}; }

  /// The Target must not outlive this. Connecting changes nothing in the target.
  virtual base::Result<std::unique_ptr<Target>> connect(const Access& access) const = 0;
};

/// The settings of a keyed sink.
struct Options {
  /// Only `existing`, `renames` and `filters` apply.
  database::Options tables;
  base::TlsFiles tls;
  std::shared_ptr<const TargetConfig> target;

  base::Result<std::unique_ptr<Target>> connect(const SinkSpec& spec, const std::string& source,
                                                const std::stop_token& stop) const;
  /// A copy of the table as these settings would have it, without an id.
  base::Result<Copy> plan(const std::string& source, const schemas::TableSchema& shape) const;
};

/// The value of the first entry that covers the table under its present name or a former one, or null.
const base::Json* find_setting(std::span<const TableSetting> entries, const std::string& source,
                               const schemas::TableSchema& table);

/// The table's own name if it is in the schema `public`, and otherwise SCHEMA_TABLE.
std::string flat_name(const schemas::TableName& name);

}  // namespace sinks::keyed
