#pragma once

#include "base/text/json.h"
#include "sinks/hook/options.h"

namespace sinks::hook {

using Fields = std::set<rules::ColumnName>;

/// The names that a hook's rules and templates use.
base::Result<Fields> fields_of(const HookOptions& options);

/// A plain topic's record as a row with a column for each field that is used. A string is text, a number is numeric,
/// an object or array is JSON, and a field that is null or missing is a NULL of any type. The whole record
/// counts as the field rules::kWholeRow.
class PlainRecord {
 public:
  PlainRecord(std::string_view topic, const base::Json& value, const Fields& fields);
  PlainRecord(const PlainRecord&) = delete;

  [[nodiscard]] const schemas::TableSchema& shape() const { return shape_; }
  /// Equal for records of the same shape().
  [[nodiscard]] const std::string& signature() const { return signature_; }
  [[nodiscard]] schemas::Row row() const { return cells_; }

 private:
  schemas::TableSchema shape_;
  std::string signature_;
  std::vector<std::string> texts_;
  std::vector<schemas::Cell> cells_;
};

}  // namespace sinks::hook
