#pragma once

#include "schemas/formats/waltide/event_encoder.h"
#include "sinks/keyed/target.h"
#include "sinks/redis/settings.h"

namespace sinks::redis {

/// Turns the rows of one copy into names and values, and back. A text that it gives lasts until the next call of the
/// same function. No I/O.
class RowEncoder {
 public:
  /// The longest string that a server takes by default.
  static constexpr size_t kMaxValueBytes = 512 << 20;

  explicit RowEncoder(keyed::Copy copy);
  RowEncoder(const RowEncoder&) = delete;
  RowEncoder& operator=(const RowEncoder&) = delete;

  [[nodiscard]] const keyed::Copy& copy() const { return copy_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  /// Whether two rows can have one name, if only within a transaction.
  [[nodiscard]] bool can_share_names() const { return can_share_names_; }

  /// A column of the name in which the row has NULL, so that it has no name. Null if there is none.
  [[nodiscard]] const schemas::Column* null_in_name(schemas::Row row) const;
  std::string_view name(schemas::Row row);
  /// Tells the row from others that have its name.
  std::string_view row_id(schemas::Row row);
  std::string_view value(schemas::Row row);
  /// As a JSON object.
  std::string_view key(schemas::Row row);

  /// What `verify` compares of a value that the server has.
  [[nodiscard]] keyed::Entry entry(std::string name, std::string_view value) const;
  /// Whether the value is a JSON object that would get this name as a row.
  [[nodiscard]] bool is_row_named(std::string_view name, std::string_view value) const;

 private:
  /// As events have it, without quotes.
  std::string_view text_of(schemas::Row row, size_t column);

  const keyed::Copy copy_;
  const Settings settings_;
  const bool can_share_names_;
  schemas::EventEncoder encoder_;
  std::string name_;
  std::string row_id_;
  std::string value_;
  std::string key_;
  std::string text_;
  std::string scratch_;
};

base::Failure null_name_error();
base::Failure long_value_error(size_t bytes);

}  // namespace sinks::redis
