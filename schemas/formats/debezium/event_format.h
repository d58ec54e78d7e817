#pragma once

#include "schemas/format.h"
#include "schemas/formats/debezium/format.h"

namespace schemas::debezium {

const FormatKind& format_kind();

class DebeziumFormat final : public EventFormat {
 public:
  explicit DebeziumFormat(Format settings);

  [[nodiscard]] const Format& settings() const { return settings_; }

  [[nodiscard]] const FormatKind& kind() const override { return format_kind(); }
  [[nodiscard]] std::optional<std::string> topic_of(const TableName& table) const override;
  void mark_schema(TableSchema& schema, const TableSchema* earlier) const override;
  base::Result<> check_logged(const TableSchema& table) const override;
  [[nodiscard]] std::unique_ptr<TableEncoder> make_encoder(const TableSchema& table, std::string_view source,
                                                           std::string_view database) const override;
  [[nodiscard]] std::unique_ptr<SourceEncoder> make_source_encoder(std::string_view source,
                                                                   std::string_view database) const override;
  base::Result<AvroSchemas> avro_schemas(const TableSchema& table, std::string_view source) const override;
  [[nodiscard]] AvroSchemas avro_message_schemas() const override;
  [[nodiscard]] AvroSchemas avro_boundary_schemas() const override;
  base::Result<std::unique_ptr<TableEncoder>> make_avro_encoder(const TableSchema& table, std::string_view source,
                                                                std::string_view database) const override;

 private:
  Format settings_;
};

}  // namespace schemas::debezium
