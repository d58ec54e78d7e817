#include "sinks/opensearch/config.h"

#include <algorithm>

#include "schemas/evolution.h"
#include "sinks/opensearch/mapping.h"
#include "sinks/opensearch/names.h"
#include "sinks/opensearch/target.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using keyed::Copy;

/// Each request makes the server sync its translog, and nothing is searchable before the next refresh anyway.
constexpr base::Millis kWriteInterval{100};

/// Whether an open index takes a new value, and its documents stay as they are.
bool is_live_setting(std::string_view name) {
  return name == kRefreshInterval || name == "index.number_of_replicas" || name == "index.auto_expand_replicas" ||
         name == "index.max_result_window" || name == "index.gc_deletes" || name == "index.mapping.total_fields.limit";
}

bool can_alter_settings(const Json& from, const Json& to) {
  // One that is removed would have to fall back to a template's value, which only a new index gets.
  return std::ranges::all_of(from.keys(), [&](const std::string& name) { return to.has(name); }) &&
         std::ranges::all_of(to.keys(),
                             [&](const std::string& name) { return from[name] == to[name] || is_live_setting(name); });
}

/// Whether the documents of one shape are also those of the other.
bool keeps_documents(const schemas::TableSchema& from, const schemas::TableSchema& to) {
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(from, to);
  const std::vector<std::string> old_names = field_names(from);
  const std::vector<std::string> new_names = field_names(to);
  size_t kept = 0;
  for (size_t column = 0; column < origins.size(); ++column) {
    const std::optional<size_t> origin = origins[column];
    if (!origin) {
      if (to.has_identities() && to.identities[column].missing_value) return false;
      continue;
    }
    const schemas::Column& before = from.columns[*origin];
    if (old_names[*origin] != new_names[column] || before.kind != to.columns[column].kind ||
        generated_field(from, before) != generated_field(to, to.columns[column])) {
      return false;
    }
    ++kept;
  }
  return kept == from.columns.size() && schemas::trace_key(to, origins) == from.key;
}

}  // namespace

Json user_mapping(const keyed::Layout& layout) {
  return layout.settings.has("mapping") ? layout.settings["mapping"] : Json::object();
}

Json user_settings(const keyed::Layout& layout) {
  return layout.settings.has("settings") ? layout.settings["settings"] : Json::object();
}

keyed::Traits SearchConfig::traits() const { return {.write_interval = kWriteInterval}; }

base::Result<keyed::Layout> SearchConfig::lay_out(const std::string& source, const schemas::TableSchema& shape,
                                                  const schemas::TableName& name) const {
  Json settings = Json::object();
  if (const Json* mapping = keyed::find_setting(mappings_, source, shape)) settings.add("mapping", *mapping);
  if (const Json* of_index = keyed::find_setting(settings_, source, shape)) settings.add("settings", *of_index);
  return keyed::Layout{alias_name(keyed::flat_name(name)), std::move(settings), shape.key};
}

bool SearchConfig::can_alter(const Copy& from, const Copy& to) const {
  return user_mapping(from.layout) == user_mapping(to.layout) &&
         can_alter_settings(user_settings(from.layout), user_settings(to.layout)) &&
         keeps_documents(from.shape, to.shape);
}

base::Result<std::unique_ptr<keyed::Target>> SearchConfig::connect(const Access& access) const {
  WT_ASSIGN(Client client, Client::open(server_, access));
  return make_target(std::move(client), access);
}

}  // namespace sinks::opensearch
