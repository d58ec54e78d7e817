#pragma once

#include "schemas/converter.h"
#include "schemas/format.h"
#include "schemas/formats/debezium/fields.h"

namespace schemas::debezium {

/// Writes one column as a record's key, its value or a header's value, as Debezium's outbox router has it.
class ColumnConverter {
 public:
  /// It goes by the settings of the source's `format` if that is Debezium's, and otherwise by Debezium's defaults.
  ColumnConverter(const TableSchema& table, size_t column, Converter converter, const EventFormat& format);

  /// A view without data stands for null. It lasts as long as `row`, and until the next call.
  std::string_view convert(Row row);

 private:
  std::string_view text_of(const Cell& cell);

  size_t column_;
  Converter converter_;
  Format settings_;
  Field field_;
  std::string wrapper_;
  std::string text_;
};

}  // namespace schemas::debezium
