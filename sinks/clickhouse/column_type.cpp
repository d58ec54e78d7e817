#include "sinks/clickhouse/column_type.h"

#include <algorithm>

#include "schemas/evolution.h"
#include "schemas/money.h"
#include "schemas/type_name.h"

namespace sinks::clickhouse {
namespace {

using Scalar = ColumnType::Scalar;

constexpr int64_t kMaxPrecision = 76;
constexpr int kMoneyPrecision = 19;

/// The column's type, or that of its elements, without any domains.
schemas::TypeName element_type(const schemas::TableSchema& table, const schemas::Column& column) {
  schemas::TypeName type = schemas::TypeName::of(table, column);
  type.name = std::string(type.element_name());
  const schemas::UserType* user = find_user_type(table.types, type.name);
  if (user == nullptr || user->kind != schemas::UserType::Kind::kDomain || user->parts.empty()) return type;
  return schemas::TypeName::resolve(user->parts.front(), table.types);
}

ColumnType decimal_type(const std::vector<int64_t>& modifiers) {
  if (modifiers.empty()) return {};
  // PostgreSQL's scale may be negative, or above the precision.
  const int64_t declared = modifiers.size() > 1 ? modifiers[1] : 0;
  const int64_t scale = std::max<int64_t>(declared, 0);
  const int64_t precision = std::max<int64_t>(modifiers[0] - declared, 0) + scale;
  if (precision < 1 || precision > kMaxPrecision) return {};
  return {Scalar::kDecimal, static_cast<int>(precision), static_cast<int>(scale)};
}

ColumnType scalar_type(const schemas::TableSchema& table, const schemas::Column& column,
                       const schemas::TypeName& type) {
  using schemas::ValueKind;
  if (type.name == "money")
    return {Scalar::kMoney, kMoneyPrecision, column.money_digits.value_or(schemas::kMoneyDigitsInC)};
  switch (column.kind) {
    case ValueKind::kBool:
      return {Scalar::kBool};
    case ValueKind::kInteger:
      return {type.name == "smallint" ? Scalar::kInt16 : type.name == "integer" ? Scalar::kInt32 : Scalar::kInt64};
    case ValueKind::kFloat:
      return {type.name == "real" ? Scalar::kFloat32 : Scalar::kFloat64};
    case ValueKind::kNumeric:
      return decimal_type(type.modifiers);
    case ValueKind::kBytes:
      return {Scalar::kBytes};
    case ValueKind::kDate:
      return {Scalar::kDate};
    case ValueKind::kTimestamp:
    case ValueKind::kTimestampTz:
      return {Scalar::kDateTime};
    case ValueKind::kText:
    case ValueKind::kJson:
      break;
  }
  if (type.name == "uuid") return {Scalar::kUuid};
  return {enum_of(table, column) != nullptr ? Scalar::kLabel : Scalar::kString};
}

}  // namespace

ColumnType ColumnType::as_text(const schemas::Column& column) {
  const bool has_times =
      column.kind == schemas::ValueKind::kTimestamp || column.kind == schemas::ValueKind::kTimestampTz;
  if (!has_times && column.array_delimiter == 0) return {};
  return {.scalar = Scalar::kPrinted, .prints_times = has_times, .printed_delimiter = column.array_delimiter};
}

ColumnType ColumnType::of(const schemas::TableSchema& table, const schemas::Column& column) {
  const schemas::TypeName element = element_type(table, column);
  // An array of a domain over an array has elements of unequal lengths.
  if (element.is_array()) return as_text(column);
  ColumnType type = scalar_type(table, column, element);
  type.array_delimiter = column.array_delimiter;
  return type;
}

size_t ColumnType::width() const {
  switch (scalar) {
    case Scalar::kString:
    case Scalar::kPrinted:
    case Scalar::kBytes:
    case Scalar::kLabel:
      break;
    case Scalar::kBool:
      return 1;
    case Scalar::kInt16:
      return 2;
    case Scalar::kInt32:
    case Scalar::kFloat32:
    case Scalar::kDate:
      return 4;
    case Scalar::kInt64:
    case Scalar::kFloat64:
    case Scalar::kDateTime:
      return 8;
    case Scalar::kUuid:
      return 16;
    case Scalar::kDecimal:
    case Scalar::kMoney:
      return precision <= 9 ? 4 : precision <= 18 ? 8 : precision <= 38 ? 16 : 32;
  }
  return 0;
}

std::string ColumnType::scalar_name() const {
  switch (scalar) {
    case Scalar::kString:
    case Scalar::kPrinted:
    case Scalar::kBytes:
    case Scalar::kLabel:
      break;
    case Scalar::kBool:
      return "Bool";
    case Scalar::kInt16:
    case Scalar::kInt32:
    case Scalar::kInt64:
      return fmt::format("Int{}", 8 * width());
    case Scalar::kFloat32:
    case Scalar::kFloat64:
      return fmt::format("Float{}", 8 * width());
    case Scalar::kDecimal:
    case Scalar::kMoney:
      return fmt::format("Decimal({}, {})", precision, scale);
    case Scalar::kDate:
      return "Date32";
    case Scalar::kDateTime:
      return "DateTime64(6, 'UTC')";
    case Scalar::kUuid:
      return "UUID";
  }
  return "String";
}

std::string ColumnType::name() const {
  const std::string plain = is_nullable ? fmt::format("Nullable({})", scalar_name()) : scalar_name();
  if (is_array()) return fmt::format("Array({})", plain);
  return scalar == Scalar::kLabel ? fmt::format("LowCardinality({})", plain) : plain;
}

}  // namespace sinks::clickhouse
