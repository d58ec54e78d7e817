#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/event.h"

namespace schemas {

/// Writes the keys and values of one version of one table, without allocating once its buffers have grown.
class EventEncoder {
 public:
  /// `schema` must outlive the encoder.
  EventEncoder(const TableSchema& schema, std::string_view source, std::string_view database);

  /// The row's identity.
  void append_key(std::string& text, Row row);
  /// The same, unless the table has a `record_key`.
  void append_record_key(std::string& text, Row row);
  /// A JSON object of the known cells.
  void append_row(std::string& text, Row row);
  void append_event(std::string& text, const Event& event, int64_t now_ms);
  /// The start of an event, up to the quote that ends its id.
  void append_id(std::string& text, const Event& event) const;

  [[nodiscard]] const TableSchema& schema() const { return schema_; }
  [[nodiscard]] std::span<const size_t> identity() const { return identity_; }

 private:
  void write_member(base::ByteWriter& out, size_t column, const Cell& cell);
  void write_columns(base::ByteWriter& out, std::span<const size_t> columns, Row row);
  void write_row(base::ByteWriter& out, Row row);
  void write_id(base::ByteWriter& out, const Event& event) const;
  void write_unchanged(base::ByteWriter& out, Row row) const;

  const TableSchema& schema_;
  std::vector<size_t> identity_;
  std::vector<std::string> labels_;  ///< "name": for each column.
  std::string id_start_;
  std::string source_start_;
  std::string scratch_;
};

}  // namespace schemas
