#include "schemas/formats/debezium/types.h"

#include <algorithm>
#include <map>

#include "base/text/text.h"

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

/// Gives the name without its quotes and its modifiers, which go into `type`.
std::string take_name(std::string_view spelling, Type& type) {
  std::string name;
  bool quoted = false;
  for (size_t at = 0; at < spelling.size(); ++at) {
    if (spelling[at] == '"') {
      if (!quoted && at > 0 && spelling[at - 1] == '"') name += '"';
      quoted = !quoted;
    } else if (!quoted && spelling[at] == '(') {
      const size_t end = std::min(spelling.find(')', at), spelling.size());
      const std::vector<std::string_view> modifiers = base::split(spelling.substr(at + 1, end - at - 1), ',');
      type.size = base::parse_number<int32_t>(modifiers.front());
      if (modifiers.size() > 1) type.scale = base::parse_number<int32_t>(modifiers[1]).value_or(0);
      at = end;
    } else {
      name += spelling[at];
    }
  }
  return name;
}

Kind kind_in(const KnownTypes& types, std::string_view name, bool array) {
  const auto found = types.find(name);
  if (found == types.end()) return Kind::kUnknown;
  return !array || found->second.in_arrays ? found->second.kind : Kind::kNone;
}

}  // namespace

Type type_of(std::string_view spelling, const std::vector<UserType>& types) {
  Type type{.array = spelling.ends_with("[]")};
  const std::string name = take_name(spelling.substr(0, spelling.size() - (type.array ? 2 : 0)), type);
  const auto user = std::ranges::find(types, name, [](const UserType& each) { return each.schema + "." + each.name; });
  if (user == types.end()) {
    type.kind = kind_in(built_in_types(), name.starts_with("interval ") ? "interval" : name, type.array);
  } else if (user->kind == UserType::Kind::kDomain) {
    if (!type.array) return type_of(user->parts.at(0), types);
  } else if (user->kind == UserType::Kind::kEnum) {
    type.kind = Kind::kEnum;
    type.labels = user->parts;
  } else if (user->kind == UserType::Kind::kExtension) {
    type.kind = kind_in(extension_types(), user->name, type.array);
  }
  return type;
}

}  // namespace schemas::debezium
