#include "sinks/hook/render/plain_record.h"

#include "base/text/text.h"
#include "sinks/hook/render/bound_hook.h"

namespace sinks::hook {
namespace {

using base::Json;
using schemas::ValueKind;

const Json& field_of(const Json& value, const rules::ColumnName& name) {
  if (name.quoted || value.has(name.text)) return value[name.text];
  for (size_t at = 0; at < value.keys().size(); ++at) {
    if (base::to_lower(value.keys()[at]) == name.text) return value.items()[at];
  }
  return value[name.text];
}

schemas::Column column_for(const std::string& name, Json::Type type) {
  switch (type) {
    case Json::Type::kNull:
      return {name, std::string(rules::kAbsentType)};
    case Json::Type::kBool:
      return {name, "boolean", ValueKind::kBool};
    case Json::Type::kNumber:
      return {name, "numeric", ValueKind::kNumeric};
    case Json::Type::kString:
      return {name, "text"};
    default:
      return {name, "jsonb", ValueKind::kJson};
  }
}

}  // namespace

base::Result<Fields> fields_of(const HookOptions& options) {
  Fields fields;
  if (options.filter.where) options.filter.where->collect_columns(fields);
  WT_ASSIGN(const Templates templates, all_templates_of(options));
  for (const auto& [setting, source] : templates) source.collect_columns(fields);
  return fields;
}

PlainRecord::PlainRecord(std::string_view topic, const Json& value, const Fields& fields)
    : shape_{.name = {"topic", std::string(topic)}}, signature_(fmt::format("{} ", topic)) {
  texts_.reserve(fields.size());
  for (const rules::ColumnName& name : fields) {
    const Json& field = name.text == rules::kWholeRow ? value : field_of(value, name);
    const schemas::Column& column = shape_.columns.emplace_back(column_for(name.text, field.type()));
    signature_ += column.type[0];
    const std::string& text = texts_.emplace_back(column.kind == ValueKind::kJson ? field.dump() : field.text());
    cells_.push_back(field.is_null() ? schemas::Cell::null() : schemas::Cell::of(text));
  }
}

}  // namespace sinks::hook
