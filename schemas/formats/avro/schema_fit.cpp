#include "schemas/formats/avro/schema_fit.h"

#include <algorithm>

#include "base/text/text.h"
#include "schemas/avro/from_json.h"

namespace schemas::avro {
namespace {

/// The branches of a union but null, or else the type itself.
std::vector<const Type*> value_types(const Type& type) {
  if (type.kind != Kind::kUnion) return {&type};
  std::vector<const Type*> types = type.branches;
  std::erase_if(types, [](const Type* branch) { return branch->kind == Kind::kNull; });
  return types;
}

bool takes_null(const Type& type) { return value_types(type).size() < type.branches.size(); }

bool is_whole_number(const Type& type) { return type.kind == Kind::kInt || type.kind == Kind::kLong; }

/// Kafka Connect's name for a type tells a number of days from one of microseconds. Its converter can leave those out.
const std::string& connect_name(const Type& type) { return type.properties["connect.name"].text(); }

Fit compare_types(const Type& held, const Type& wanted, bool has_connect_names) {
  const auto whole_if = [](bool holds_all) { return holds_all ? Fit::kWhole : Fit::kNarrower; };
  if (held.kind == Kind::kUnion || wanted.kind == Kind::kUnion) {
    const std::vector<const Type*> ours = value_types(wanted);
    const std::vector<const Type*> theirs = value_types(held);
    Fit fit = ours.size() == theirs.size() ? whole_if(takes_null(held) || !takes_null(wanted)) : Fit::kOther;
    for (size_t at = 0; fit != Fit::kOther && at < ours.size(); ++at)
      fit = std::min(fit, compare_types(*theirs[at], *ours[at], has_connect_names));
    return fit;
  }
  // A string means itself, and a record what its fields do.
  const bool name_counts = has_connect_names && wanted.kind != Kind::kString && wanted.kind != Kind::kRecord;
  if ((name_counts && connect_name(held) != connect_name(wanted)) || held.logical_type != wanted.logical_type ||
      held.properties["scale"] != wanted.properties["scale"]) {
    return Fit::kOther;
  }
  if (is_whole_number(held) && is_whole_number(wanted))
    return whole_if(greatest_integer(held) >= greatest_integer(wanted));
  if (held.kind != wanted.kind || held.fields.size() != wanted.fields.size()) return Fit::kOther;
  if (wanted.element != nullptr) return compare_types(*held.element, *wanted.element, has_connect_names);
  Fit fit = whole_if(held.precision >= wanted.precision);
  for (size_t at = 0; at < wanted.fields.size(); ++at)
    fit = std::min(fit, compare_types(*held.fields[at].type, *wanted.fields[at].type, has_connect_names));
  return fit;
}

}  // namespace

Fit fit_of(const Type& held, const Type& wanted) { return compare_types(held, wanted, !connect_name(held).empty()); }

bool has_same_fields(const Type& held, const Type& wanted) {
  return std::ranges::equal(held.fields, wanted.fields, {}, &Field::name, &Field::name);
}

bool reads_alike(const Type& first, const Type& second) {
  return first.kind == second.kind && first.name == second.name && first.logical_type == second.logical_type &&
         first.scale == second.scale && has_same_fields(first, second) &&
         (first.element == nullptr || reads_alike(*first.element, *second.element)) &&
         std::ranges::equal(first.branches, second.branches,
                            [](const Type* one, const Type* other) { return reads_alike(*one, *other); }) &&
         std::ranges::equal(first.fields, second.fields,
                            [](const Field& one, const Field& other) { return reads_alike(*one.type, *other.type); });
}

std::string describe_fields(const Type& record) {
  if (record.kind != Kind::kRecord) return std::string(kind_name(record.kind));
  std::vector<std::string> fields;
  for (const Field& field : record.fields) {
    const std::vector<const Type*> types = value_types(*field.type);
    const Type& type = types.empty() ? *field.type : *types.front();
    fields.push_back(
        fmt::format("{} {}", field.name, connect_name(type).empty() ? kind_name(type.kind) : connect_name(type)));
  }
  return base::join(fields, ", ");
}

}  // namespace schemas::avro
