#pragma once

#include "base/byte_writer.h"
#include "schemas/value.h"
#include "sinks/clickhouse/column_type.h"

namespace sinks::clickhouse {

void append_length(base::ByteWriter& out, size_t length);
void append_binary_string(base::ByteWriter& out, std::string_view text);

template <typename Number>
void append_little_endian(base::ByteWriter& out, Number number) {
  out += std::string_view(reinterpret_cast<const char*>(&number), sizeof number);
}

/// Turns PostgreSQL's text into RowBinary. It allocates only to grow its working space. For one thread.
class ValueEncoder {
 public:
  explicit ValueEncoder(YearRange years) : years_(years) {}

  /// False if the type cannot hold the value. A part of it may have been appended then.
  [[nodiscard]] bool append(base::ByteWriter& out, const ColumnType& type, const schemas::Cell& cell);
  /// The same for one value on its own.
  base::Result<std::string> encode(const ColumnType& type, const schemas::Cell& cell);
  /// Why append() has failed.
  [[nodiscard]] base::Error misfit(const ColumnType& type, const schemas::Cell& cell) const;

 private:
  bool append_scalar(base::ByteWriter& out, const ColumnType& type, std::string_view text);
  bool append_time(base::ByteWriter& out, const ColumnType& type, std::string_view text) const;
  bool append_uuid(base::ByteWriter& out, std::string_view text);
  bool append_array(base::ByteWriter& out, const ColumnType& type, std::string_view text);

  YearRange years_;
  std::string bytes_;
  std::string element_;
  std::string elements_;
};

}  // namespace sinks::clickhouse
