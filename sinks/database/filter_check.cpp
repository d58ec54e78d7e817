#include "sinks/database/filter_check.h"

#include "schemas/notes.h"
#include "schemas/schema_store.h"
#include "schemas/topics.h"

namespace sinks::database {

base::Result<> check_filters_match(const base::kafka::Cluster& cluster, const base::kafka::Admin& admin,
                                   const Writer& writer) {
  std::vector<RowFilter> unmatched = writer.options.filters;
  std::erase_if(unmatched,
                [](const RowFilter& filter) { return filter.may_match_nothing || filter.tables.tables == "*"; });
  if (unmatched.empty()) return {};
  WT_ASSIGN(const auto reader, base::kafka::Reader::connect(cluster));
  WT_ASSIGN(const auto control, schemas::ControlLog::open(admin, reader));
  for (const std::string& source : writer.spec.sources()) {
    const auto match = [&](const schemas::TableName& name) {
      std::erase_if(unmatched, [&](const RowFilter& filter) { return covers(filter.tables, source, name); });
    };
    WT_TRY(schemas::create_source_topics(admin, source));
    WT_ASSIGN(const auto store, schemas::SchemaStore::open(admin, reader, source));
    for (const schemas::TableSchema* table : store.tables()) {
      if (!writer.spec.selects(source, table->name, table->ancestors)) continue;
      for (const schemas::TableName& name : table->all_names()) match(name);
    }
    // A table that cannot be captured yet has no schema.
    const schemas::Census census = schemas::find_census(control, source).value_or(schemas::Census());
    for (const std::string& text : census.tables) {
      const schemas::TableName name{text.substr(0, text.find('.')), text.substr(text.find('.') + 1)};
      if (writer.spec.selects(source, name)) match(name);
    }
  }
  return unmatched.empty() ? base::Result<>() : unmatched_filter(unmatched.front());
}

}  // namespace sinks::database
