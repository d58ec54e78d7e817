#include "sinks/opensearch/mapping.h"

#include <algorithm>
#include <set>

#include "base/text/text.h"
#include "schemas/type_name.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using schemas::ValueKind;

/// The most characters that are sure to fit in a term of Lucene's.
constexpr int kMaxKeywordLength = 8191;
constexpr int64_t kDigitsOfLong = 18;
constexpr int64_t kDigitsOfMillis = 3;

bool is_among(std::string_view name, std::string_view names) {
  return std::ranges::count(base::split(names, ','), name) > 0;
}

/// The metadata fields of either server.
bool is_reserved_field(std::string_view name) {
  return name.starts_with('_') &&
         is_among(name,
                  "_id,_index,_source,_type,_routing,_version,_seq_no,_primary_term,_field_names,_ignored,_size,"
                  "_ignored_source,_doc_count,_tier,_nested_path,_data_stream_timestamp,_tsid,_ts_routing_hash,"
                  "_feature,_index_mode,_inference_fields,_recovery_source,_tombstone,__soft_deletes,_doc");
}

bool is_plain_field(std::string_view name) {
  return !name.contains('.') && !base::trim(name).empty() && !is_reserved_field(name);
}

/// Whether its values are short, and mean nothing in parts.
bool is_keyword_type(const schemas::TableSchema& shape, std::string_view type) {
  const schemas::UserType* own = schemas::find_user_type(shape.types, type);
  if (own != nullptr) return own->kind == schemas::UserType::Kind::kEnum;
  return type.starts_with("interval") ||
         is_among(type, "uuid,inet,cidr,macaddr,macaddr8,money,pg_lsn,time without time zone,time with time zone");
}

void add_copy_targets(const Json& properties, std::vector<std::string>& names) {
  for (const Json& field : properties.items()) {
    const Json& targets = field["copy_to"];
    for (const std::string& path : targets.items().empty() ? std::vector{targets.text()} : targets.texts())
      names.push_back(path.substr(0, path.find('.')));
    add_copy_targets(field["properties"], names);
  }
}

Json field_of_type(const char* type) { return Json::object({{"type", type}}); }

}  // namespace

std::vector<std::string> field_names(const schemas::TableSchema& shape) {
  std::set<std::string> taken;
  for (const schemas::Column& column : shape.columns) taken.insert(column.name);
  std::vector<std::string> names;
  for (const schemas::Column& column : shape.columns) {
    std::string& name = names.emplace_back(column.name);
    if (is_plain_field(name)) continue;
    std::ranges::replace(name, '.', '_');
    while (is_reserved_field(name) || !taken.insert(name).second) name += '_';
  }
  return names;
}

Json generated_field(const schemas::TableSchema& shape, const schemas::Column& column) {
  const schemas::TypeName type = schemas::TypeName::of(shape, column);
  const std::vector<int64_t>& modifiers = type.modifiers;
  switch (column.kind) {
    case ValueKind::kBool:
      return field_of_type("boolean");
    case ValueKind::kInteger:
      return field_of_type("long");
    case ValueKind::kFloat:
      return field_of_type(type.element_name() == "real" ? "float" : "double");
    case ValueKind::kNumeric: {
      const bool is_whole = modifiers.size() == 1 || (modifiers.size() == 2 && modifiers[1] == 0);
      return field_of_type(is_whole && modifiers[0] <= kDigitsOfLong ? "long" : "double");
    }
    case ValueKind::kBytes:
      return field_of_type("binary");
    case ValueKind::kDate:
      return field_of_type("date");
    case ValueKind::kTimestamp:
    case ValueKind::kTimestampTz:
      return field_of_type(!modifiers.empty() && modifiers[0] <= kDigitsOfMillis ? "date" : "date_nanos");
    case ValueKind::kJson:
      return field_of_type("text");
    case ValueKind::kText:
      break;
  }
  if (is_keyword_type(shape, type.element_name())) return field_of_type("keyword");
  const Json keyword = Json::object({{"type", "keyword"}, {"ignore_above", kMaxKeywordLength}});
  return Json::object({{"type", "text"}, {"fields", Json::object({{"keyword", keyword}})}});
}

Json missing_fields(const schemas::TableSchema& shape, const Json& properties) {
  const std::vector<std::string> names = field_names(shape);
  Json missing = Json::object();
  for (size_t column = 0; column < names.size(); ++column) {
    if (!properties.has(names[column])) missing.add(names[column], generated_field(shape, shape.columns[column]));
  }
  return missing;
}

std::vector<std::string> unused_fields(const schemas::TableSchema& shape, const Json& properties) {
  std::vector<std::string> filled = field_names(shape);
  add_copy_targets(properties, filled);
  std::vector<std::string> unused;
  for (const std::string& name : properties.keys()) {
    const Json& field = properties[name];
    const bool needs_no_value = is_among(field["type"].text(), "alias,constant_keyword") || field.has("script");
    if (!needs_no_value && std::ranges::count(filled, name.substr(0, name.find('.'))) == 0) unused.push_back(name);
  }
  return unused;
}

Json field_types(const Json& properties) {
  Json types = Json::object();
  for (size_t at = 0; at < properties.keys().size(); ++at) {
    const Json& field = properties.items()[at];
    types.add(properties.keys()[at], field.has("type") ? field["type"] : Json("object"));
  }
  return types;
}

}  // namespace sinks::opensearch
