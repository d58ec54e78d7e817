#pragma once

#include "schemas/table.h"

/// The sink that keeps tables in ClickHouse.
namespace sinks::clickhouse {

/// What ClickHouse keeps a column of PostgreSQL's as.
struct ColumnType {
  enum class Scalar {
    kString,
    kPrinted,  ///< A time or an array in a string, where each value must have a single spelling.
    kBytes,
    kLabel,
    kBool,
    kInt16,
    kInt32,
    kInt64,
    kFloat32,
    kFloat64,
    kDecimal,
    kMoney,
    kDate,
    kDateTime,
    kUuid,
  };

  Scalar scalar = Scalar::kString;  ///< Of the elements, if this is an array.
  int precision = 0;                ///< Of kDecimal and kMoney, like `scale`.
  int scale = 0;
  char array_delimiter = 0;  ///< In PostgreSQL's text. Zero if it is no array.
  /// ClickHouse has no NULL arrays, so an array has a second column before it, which says whether it is NULL.
  bool is_nullable = true;
  bool prints_times = false;   ///< Of kPrinted.
  char printed_delimiter = 0;  ///< Of kPrinted. Zero if it is no array.

  /// Both are for a column that is not in the key.
  static ColumnType as_text(const schemas::Column& column);
  static ColumnType of(const schemas::TableSchema& table, const schemas::Column& column);

  [[nodiscard]] bool is_array() const { return array_delimiter != 0; }
  [[nodiscard]] bool is_float() const { return scalar == Scalar::kFloat32 || scalar == Scalar::kFloat64; }
  /// The bytes that a scalar takes in RowBinary. Zero for strings.
  [[nodiscard]] size_t width() const;
  /// Both are spelt as the server prints them.
  [[nodiscard]] std::string scalar_name() const;
  [[nodiscard]] std::string name() const;

  bool operator==(const ColumnType&) const = default;
};

/// The years of Date32 and DateTime64, which depend on the server's version. It does not check binary input.
struct YearRange {
  int64_t first = 1;
  int64_t last = 9999;
};

inline constexpr YearRange kNarrowYears{1900, 2299};

}  // namespace sinks::clickhouse
