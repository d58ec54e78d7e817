#include "sinks/keyed/config.h"

#include <algorithm>

namespace sinks::keyed {

using base::Result;

Result<std::unique_ptr<Target>> Options::connect(const SinkSpec& spec, const std::string& source,
                                                 const std::stop_token& stop) const {
  return target->connect({spec.full_name() + "/" + source, tables.existing == database::Existing::kReplace, tls, stop});
}

Result<Copy> Options::plan(const std::string& source, const schemas::TableSchema& shape) const {
  if (shape.keyless()) {
    return base::fail("table {} has no key, and this sink keeps one entry for each key", shape.name.text())
        .fix("give the table a primary key, or leave it out of the sink's `from`");
  }
  Copy copy{.shape = shape};
  copy.shape.objects.reset();
  Result<Layout> layout = target->lay_out(source, copy.shape, tables.place_of(source, shape));
  if (!layout) return base::within(layout.error(), "table {}", shape.name.text());
  copy.layout = *std::move(layout);
  return copy;
}

const base::Json* find_setting(std::span<const TableSetting> entries, const std::string& source,
                               const schemas::TableSchema& table) {
  for (const TableSetting& entry : entries) {
    const auto is_covered = [&](const auto& name) { return database::covers(entry.tables, source, name); };
    if (is_covered(table.name) || std::ranges::any_of(table.former_names, is_covered)) return &entry.value;
  }
  return nullptr;
}

std::string flat_name(const schemas::TableName& name) {
  return name.schema == "public" ? name.table : name.schema + "_" + name.table;
}

}  // namespace sinks::keyed
