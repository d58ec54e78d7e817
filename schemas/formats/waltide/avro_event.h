#pragma once

#include "schemas/format.h"
#include "schemas/formats/avro/record_converter.h"
#include "schemas/formats/waltide/event_encoder.h"

namespace schemas::waltide {

/// Writes the values of one version of one table in Avro, straight from its cells. For one thread.
class AvroEventWriter {
 public:
  /// `table` must have its `avro`, and outlive the writer.
  static base::Result<AvroEventWriter> make(const TableSchema& table, std::string_view source,
                                            std::string_view database);

  /// With its frame. `json` gives the event's id.
  base::Result<> append(std::string& out, const Event& event, int64_t now_ms, const EventEncoder& json);

 private:
  AvroEventWriter(const TableSchema& table, avro::IdentifiedSchema envelope, const avro::Type& row)
      : table_(&table), envelope_(std::move(envelope)), row_(&row) {}

  void append_unknown(std::string& out, const std::optional<Row>& row) const;
  base::Result<> append_row(std::string& out, const std::optional<Row>& row);
  /// False if the text is no value of the type.
  bool append_scalar(std::string& out, const Column& column, avro::Kind kind, std::string_view text);
  void append_array(std::string& out, const Column& column, const avro::Type& type, std::string_view text);

  const TableSchema* table_;
  avro::IdentifiedSchema envelope_;
  const avro::Type* row_;
  std::string source_start_;  ///< The fields of `source` that never change.
  std::string text_;
  std::string scratch_;
};

/// As FormatKind::make_avro_reader().
base::Result<std::unique_ptr<AvroEventReader>> make_avro_reader(const TableSchema& table);

}  // namespace schemas::waltide
