#include "rules/column_type.h"

#include "schemas/type_name.h"

namespace rules {
namespace {

using schemas::UserType;
using schemas::ValueKind;

Type textual_type(std::string_view name) {
  if (name == "text" || name == "character varying" || name == "name") return Type::kText;
  if (name == "character" || name == "bpchar") return Type::kPadded;
  return name == "uuid" ? Type::kUuid : Type::kOther;
}

}  // namespace

ColumnType column_type(const schemas::TableSchema& table, const schemas::Column& column) {
  if (column.array_delimiter != 0) return {};
  const std::string name = schemas::TypeName::of(table, column).name;
  const UserType* user = schemas::find_user_type(table.types, name);
  if (user != nullptr && user->kind == UserType::Kind::kEnum) return {Type::kEnum, user->parts};
  switch (column.kind) {
    case ValueKind::kBool:
      return {Type::kBool};
    case ValueKind::kInteger:
      return {Type::kInteger};
    case ValueKind::kFloat:
      return {name == "real" ? Type::kReal : Type::kDouble};
    case ValueKind::kNumeric:
      return {Type::kNumeric};
    case ValueKind::kBytes:
      return {Type::kBytes};
    case ValueKind::kDate:
      return {Type::kDate};
    case ValueKind::kTimestamp:
      return {Type::kTimestamp};
    case ValueKind::kTimestampTz:
      return {Type::kTimestampTz};
    case ValueKind::kJson:
      return {Type::kJson};
    case ValueKind::kText:
      break;
  }
  return {textual_type(name)};
}

}  // namespace rules
