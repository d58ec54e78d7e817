#include "rules/column_type.h"

#include <ranges>

namespace rules {
namespace {

using schemas::UserType;
using schemas::ValueKind;

/// PostgreSQL quotes a name only where it must, so quotes are left out of the comparison.
std::string unquoted(std::string name) {
  std::erase(name, '"');
  return name;
}

Type textual_type(std::string_view spelling) {
  const std::string_view name = spelling.substr(0, spelling.find('('));
  if (name == "text" || name == "character varying" || name == "name") return Type::kText;
  if (name == "character" || name == "bpchar") return Type::kPadded;
  return name == "uuid" ? Type::kUuid : Type::kOther;
}

}  // namespace

ColumnType column_type(const schemas::TableSchema& table, const schemas::Column& column) {
  if (column.array_delimiter != 0) return {};
  std::string spelling = column.type;
  // Each type is listed after those it needs, so one pass backwards follows a chain of domains.
  for (const UserType& type : table.types | std::views::reverse) {
    if (unquoted(spelling) != unquoted(type.schema + "." + type.name)) continue;
    if (type.kind == UserType::Kind::kEnum) return {Type::kEnum, type.parts};
    if (type.kind == UserType::Kind::kDomain && !type.parts.empty()) spelling = type.parts.front();
  }
  switch (column.kind) {
    case ValueKind::kBool:
      return {Type::kBool};
    case ValueKind::kInteger:
      return {Type::kInteger};
    case ValueKind::kFloat:
      return {spelling == "real" ? Type::kReal : Type::kDouble};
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
  return {textual_type(spelling)};
}

}  // namespace rules
