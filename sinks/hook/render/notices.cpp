#include "sinks/hook/render/notices.h"

#include <algorithm>

#include "sinks/hook/render/plain_record.h"

namespace sinks::hook {
namespace {

constexpr size_t kMaxNotices = 20;

bool has_literal(const std::optional<rules::Rule>& rule, const std::string& text) {
  return rule && rule->text().contains(fmt::format("'{}'", text));
}

}  // namespace

std::vector<std::string> rename_notices(const HookOptions& options, const Catalog& catalog) {
  Fields fields = fields_of(options).value_or(Fields());
  if (options.filter.becomes) options.filter.becomes->collect_columns(fields);
  std::vector<std::string> notices;
  const auto add = [&](const std::string& what, const std::string& present) {
    std::string notice =
        fmt::format("{} is now called {}. The sink follows it; use the new name in its settings", what, present);
    if (notices.size() < kMaxNotices && std::ranges::count(notices, notice) == 0) notices.push_back(std::move(notice));
  };
  for (const auto& [topic, selected] : catalog.topics()) {
    if (selected.source.empty() || !selected.side_of.empty()) continue;
    const stream::SchemaStore& store = catalog.store_of(topic);
    const schemas::TableSchema& table = *store.latest(topic);
    if (!store.after_renames(table).empty()) continue;
    const bool is_named = catalog.spec().selects(selected.source, table.name, table.ancestors);
    for (const schemas::TableName& former : table.former_names) {
      if (!is_named && catalog.spec().selects(selected.source, former))
        add("table " + former.text(), table.name.text());
    }
    for (const rules::ColumnName& field : fields) {
      if (const auto renamed = table.renamed_columns.find(field.text); renamed != table.renamed_columns.end())
        add(fmt::format("column {} of table {}", field.text, table.name.text()), renamed->second);
    }
    for (const schemas::UserType& type : table.types) {
      for (const auto& [earlier, label] : type.renamed_labels) {
        if (has_literal(options.filter.where, earlier) || has_literal(options.filter.becomes, earlier))
          add(fmt::format("label '{}' of type {}.{}", earlier, type.schema, type.name), fmt::format("'{}'", label));
      }
    }
  }
  return notices;
}

}  // namespace sinks::hook
