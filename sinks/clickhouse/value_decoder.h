#pragma once

#include "base/bytes.h"
#include "sinks/clickhouse/column_type.h"

/// Reads RowBinary. Input that is cut short invalidates the reader.
namespace sinks::clickhouse {

std::string_view take_binary_string(base::ByteReader& in);
/// All the bytes of one value.
std::string_view take_value(base::ByteReader& in, const ColumnType& type);

// These take what take_value() or ValueEncoder gave.

inline bool is_null_value(const ColumnType& type, std::string_view value) {
  return type.is_nullable && value.front() != 0;
}
/// Text that PostgreSQL reads as that value. Nothing for NULL.
std::optional<std::string> postgres_text(const ColumnType& type, std::string_view value);
/// An expression of ClickHouse's with exactly that value. A NULL array gives an empty one.
std::string sql_value(const ColumnType& type, std::string_view value);

}  // namespace sinks::clickhouse
