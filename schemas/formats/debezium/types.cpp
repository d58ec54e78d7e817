#include "schemas/formats/debezium/types.h"

#include <map>

#include "schemas/type_name.h"

namespace schemas::debezium {
namespace {

using Kind = Type::Kind;

struct Known {
  Kind kind = Kind::kUnknown;
  bool in_arrays = true;
};
using KnownTypes = std::map<std::string_view, Known>;

const KnownTypes& built_in_types() {
  static const KnownTypes kTypes = {
      {"boolean", {Kind::kBool}},
      {"smallint", {Kind::kInt16}},
      {"integer", {Kind::kInt32}},
      {"bigint", {Kind::kInt64}},
      {"oid", {Kind::kInt64}},
      {"real", {Kind::kFloat}},
      {"double precision", {Kind::kDouble}},
      {"numeric", {Kind::kNumeric}},
      {"money", {Kind::kMoney, false}},
      {"text", {Kind::kText}},
      {"character varying", {Kind::kText}},
      {"character", {Kind::kText}},
      {"bpchar", {Kind::kText}},
      {"char", {Kind::kText, false}},
      {"name", {Kind::kText, false}},
      {"inet", {Kind::kAddressOrRange}},
      {"cidr", {Kind::kAddressOrRange}},
      {"macaddr", {Kind::kAddressOrRange}},
      {"macaddr8", {Kind::kAddressOrRange}},
      {"int4range", {Kind::kAddressOrRange}},
      {"int8range", {Kind::kAddressOrRange}},
      {"numrange", {Kind::kAddressOrRange}},
      {"daterange", {Kind::kAddressOrRange}},
      {"tsrange", {Kind::kAddressOrRange}},
      {"tstzrange", {Kind::kAddressOrRange}},
      {"json", {Kind::kJson}},
      {"jsonb", {Kind::kJson}},
      {"xml", {Kind::kXml, false}},
      {"uuid", {Kind::kUuid}},
      {"tsvector", {Kind::kTsvector, false}},
      {"bytea", {Kind::kBytes}},
      {"bit", {Kind::kBits}},
      {"bit varying", {Kind::kBits, false}},
      {"date", {Kind::kDate}},
      {"time without time zone", {Kind::kTime}},
      {"time with time zone", {Kind::kTimeTz}},
      {"timestamp without time zone", {Kind::kTimestamp}},
      {"timestamp with time zone", {Kind::kTimestampTz}},
      {"interval", {Kind::kInterval, false}},
      {"point", {Kind::kPoint, false}},
      {"line", {Kind::kLine, false}},
      {"circle", {Kind::kCircle, false}},
      {"lseg", {Kind::kSegment, false}},
      {"box", {Kind::kBox, false}},
      {"path", {Kind::kPath, false}},
      {"polygon", {Kind::kPolygon, false}},
  };
  return kTypes;
}

const KnownTypes& extension_types() {
  static const KnownTypes kTypes = {
      {"citext", {Kind::kText}},
      {"hstore", {Kind::kHstore}},
      {"ltree", {Kind::kLtree}},
      {"geometry", {Kind::kGeometry}},
      {"geography", {Kind::kGeography}},
      {"vector", {Kind::kVector, false}},
      {"halfvec", {Kind::kHalfVector, false}},
      {"sparsevec", {Kind::kSparseVector, false}},
  };
  return kTypes;
}

Kind kind_in(const KnownTypes& types, std::string_view name, bool array) {
  const auto found = types.find(name);
  if (found == types.end()) return Kind::kUnknown;
  return !array || found->second.in_arrays ? found->second.kind : Kind::kNone;
}

}  // namespace

Type type_of(std::string_view spelling, const std::vector<UserType>& types) {
  const TypeName resolved = TypeName::resolve(spelling, types);
  const std::string_view name = resolved.element_name();
  Type type{.array = resolved.is_array()};
  if (!resolved.modifiers.empty()) type.size = static_cast<int32_t>(resolved.modifiers[0]);
  if (resolved.modifiers.size() > 1) type.scale = static_cast<int32_t>(resolved.modifiers[1]);
  const UserType* user = find_user_type(types, name);
  if (user == nullptr) {
    type.kind = kind_in(built_in_types(), name.starts_with("interval ") ? "interval" : name, type.array);
  } else if (user->kind == UserType::Kind::kEnum) {
    type.kind = Kind::kEnum;
    type.labels = user->parts;
  } else if (user->kind == UserType::Kind::kExtension) {
    type.kind = kind_in(extension_types(), user->name, type.array);
  }
  return type;
}

}  // namespace schemas::debezium
