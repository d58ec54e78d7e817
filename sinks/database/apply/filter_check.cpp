#include "sinks/database/apply/filter_check.h"

#include "stream/control_records.h"
#include "stream/schema_store.h"
#include "stream/topics.h"

namespace sinks::database {

base::Result<> check_filters_match(const stream::Client& client, const Writer& writer) {
  std::vector<RowFilter> unmatched = writer.options.filters;
  std::erase_if(unmatched,
                [](const RowFilter& filter) { return filter.may_match_nothing || filter.tables.tables == "*"; });
  if (unmatched.empty()) return {};
  WT_ASSIGN(const auto control, stream::ControlLog::open(client));
  for (const std::string& source : writer.spec.sources()) {
    const auto match = [&](const schemas::TableName& name) {
      std::erase_if(unmatched, [&](const RowFilter& filter) { return covers(filter.tables, source, name); });
    };
    WT_TRY(stream::create_source_topics(client, source));
    WT_ASSIGN(const auto store, stream::SchemaStore::open(client, source));
    for (const schemas::TableSchema* table : store.tables()) {
      if (!writer.spec.follows(source, *table)) continue;
      for (const schemas::TableName& name : table->all_names()) match(name);
    }
    // A table that cannot be captured yet has no schema.
    const stream::TableInventory inventory = stream::find_inventory(control, source).value_or(stream::TableInventory());
    for (const std::string& text : inventory.tables) {
      const schemas::TableName name{text.substr(0, text.find('.')), text.substr(text.find('.') + 1)};
      if (writer.spec.selects(source, name)) match(name);
    }
  }
  return unmatched.empty() ? base::Result<>() : unmatched_filter(unmatched.front());
}

}  // namespace sinks::database
