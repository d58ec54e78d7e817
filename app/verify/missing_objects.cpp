#include "app/verify/missing_objects.h"

#include <algorithm>

namespace app::verify {
namespace {

using schemas::SchemaObject;
using Kind = SchemaObject::Kind;

/// The columns of a plain unique index, a unique constraint or a primary key, in parentheses. Else empty.
std::string_view unique_columns(const SchemaObject& object) {
  if (object.kind != Kind::kUnique && object.kind != Kind::kUniqueIndex) return {};
  for (const std::string_view start : {"PRIMARY KEY ", "UNIQUE ", "USING btree "}) {
    if (object.definition.starts_with(start)) return std::string_view(object.definition).substr(start.size());
  }
  return {};
}

bool numbers_rows(Kind kind) { return kind == Kind::kSequence || kind == Kind::kIdentity; }

bool stands_for(const SchemaObject& own, const SchemaObject& wanted) {
  if (wanted.kind <= Kind::kIdentity) {
    if (own.name != wanted.name) return false;
    // A sequence may have another name, or be an identity.
    if (numbers_rows(wanted.kind) || wanted.definition.starts_with("nextval(")) return numbers_rows(own.kind);
    return own.kind == wanted.kind;
  }
  if (!unique_columns(wanted).empty() && unique_columns(own) == unique_columns(wanted)) return true;
  // Two versions of PostgreSQL can print one definition differently.
  return own.kind == wanted.kind && own.columns == wanted.columns && own.other == wanted.other &&
         (own.definition == wanted.definition || own.name == wanted.name);
}

}  // namespace

bool comes_with_key(const sinks::database::Table& table, const SchemaObject& object) {
  const std::vector<std::string> key = table.names_of(table.key);
  if (object.kind == Kind::kNotNull) return std::ranges::count(key, object.name) > 0;
  return object.definition.starts_with("PRIMARY KEY") && std::ranges::is_permutation(object.columns, key);
}

bool has_counterpart(std::span<const SchemaObject> present, const SchemaObject& wanted) {
  return std::ranges::any_of(present, [&](const SchemaObject& own) { return stands_for(own, wanted); });
}

}  // namespace app::verify
