#pragma once

#include <functional>

#include "schemas/event.h"
#include "schemas/formats/debezium/envelope.h"
#include "schemas/formats/debezium/fields.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "schemas/record.h"

namespace schemas::debezium {

/// Describes how a table's keys are encoded, for storing in its schema. A key's bytes choose its partition, so the
/// encoding stays that of the `earlier` version unless the key's columns have changed.
std::string key_record(const TableSchema& schema, const Format& format, const TableSchema* earlier);

/// Whether `format` writes the keys of a logged table as they have been written so far.
bool keeps_keys(const TableSchema& logged, const Format& format);

/// Writes the records of one version of one table.
class Encoder {
 public:
  /// Takes a record that lasts for the call, with all its headers but the two that its stamp makes.
  using Emit = std::function<base::Result<>(const Stamp& stamp, const Record& record)>;

  /// As RecordOutput::count().
  using Count = std::function<EventOrder(const Event& event)>;

  /// `schema` must have its key_record(), and it and `format` must outlive the encoder.
  Encoder(const TableSchema& schema, const Format& format, std::string_view source, std::string_view database);

  /// Emits the records that an event becomes. An update may change the key. A truncate is that of the partition that
  /// its position's sub-index names.
  base::Result<> encode(const Event& event, int64_t now_ns, const Emit& emit, const Count& count = {});

  /// Empty for a keyless table.
  [[nodiscard]] std::string key_of(Row row) const;
  [[nodiscard]] const TableSchema& schema() const { return schema_; }

 private:
  /// A row as the source knows it, and as the value shows it.
  struct Image {
    std::optional<Row> known;
    std::optional<Row> shown;
  };

  base::Result<> emit_change(const Event& event, const Image& before, const Image& after, const std::string& key,
                             std::span<const Header> links, const Emit& emit);
  void append_image(const Image& image, bool is_old);
  /// Adds a member to the supplement, unless the value has the same `json` for it.
  void supplement(size_t column, const Cell& cell, std::string_view json);
  [[nodiscard]] std::string known_cells(Row row) const;
  [[nodiscard]] std::string key_header(Row row) const;

  const TableSchema& schema_;
  const Format& format_;
  EventEncoder native_;
  std::vector<Field> fields_;
  std::string key_start_;
  std::string value_start_;
  SourceBlock source_;
  std::vector<Header> context_;
  const Count* count_ = nullptr;  ///< Of the call to encode() that is under way.
  int64_t now_ns_ = 0;
  std::string value_;
  std::string supplement_;
  std::string scratch_;
  std::vector<Header> headers_;
};

}  // namespace schemas::debezium
