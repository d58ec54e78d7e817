#pragma once

#include "schemas/formats/debezium/format.h"
#include "schemas/formats/debezium/types.h"
#include "schemas/value.h"

namespace schemas::debezium {

/// How Debezium represents a column.
struct Field {
  Type type;
  std::string label;  ///< "name":
  bool omitted = false;
  bool optional = true;
  bool verbatim = false;     ///< Its JSON has the same meaning as in Waltide's own format.
  std::string default_json;  ///< Empty if Debezium sees no default.
  std::string filler;        ///< What an old row has for it if the WAL does not say.
  std::string placeholder;   ///< What a new row has for it if it is large and did not change.
};

/// One for each of the table's columns.
std::vector<Field> fields_of(const TableSchema& table, const Format& format);

/// Appends a cell of an old or a new row.
void append_cell(std::string& out, const Field& field, const Format& format, const Cell& cell, bool is_old);

/// Appends a key's cell as Kafka Connect's default converter for headers has it.
void append_header_cell(std::string& out, const Field& field, const Format& format, const Cell& cell);

}  // namespace schemas::debezium
