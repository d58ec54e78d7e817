#include "app/api/backfill.h"

#include <algorithm>

#include "base/text/command_text.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "rules/rule.h"
#include "stream/backfills.h"
#include "stream/mark_history.h"
#include "stream/schema_store.h"
#include "stream/topics.h"

namespace app {
namespace {

using base::Json;
using base::Result;

struct SinkTable {
  std::string source;
  schemas::TableSchema schema;
};

/// Those that the sink selects and that their sources capture now.
Result<std::vector<SinkTable>> tables_of_sink(const stream::Client& client, const sinks::SinkSpec& sink) {
  if (sink.from.empty())
    return base::bad_usage("sink {} reads no table", sink.name)
        .fix("to send its records again, run `{}`", base::waltide_command("replay {} --since start", sink.full_name()));
  std::vector<SinkTable> tables;
  for (const std::string& source : sink.sources()) {
    WT_TRY(stream::create_source_topics(client, source));
    WT_ASSIGN(const int64_t end, client.offset_at({stream::marks_topic(source), 0}, stream::kLatest));
    WT_ASSIGN(const stream::MarkState marks, stream::read_marks(client, source, end));
    WT_ASSIGN(const auto store, stream::SchemaStore::open(client, source));
    for (const auto& [topic, mark] : marks.total().tables) {
      const schemas::TableSchema* table = store.latest(topic);
      if (table != nullptr && !mark.dormant && !mark.progress.empty() && sink.follows(source, *table))
        tables.push_back({source, store.with_later_names(*table)});
    }
  }
  if (tables.empty())
    return base::fail("sink {} has no tables yet", sink.name).fix("see `{}`", base::waltide_command("status"));
  return tables;
}

std::vector<std::string> qualified_names(const std::vector<SinkTable>& tables) {
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const auto& [source, table] : tables) names.push_back(source + "." + table.name.text());
  return names;
}

bool is_named_by(const SinkTable& table, const std::string& pattern) {
  const auto matches = [&](const schemas::TableName& name) {
    return base::matches_glob(schemas::table_pattern(pattern), name.text()) ||
           base::matches_glob(pattern, table.source + "." + name.text());
  };
  return matches(table.schema.name) || std::ranges::any_of(table.schema.former_names, matches);
}

Result<> keep_named(std::vector<SinkTable>& tables, const std::vector<std::string>& patterns, const std::string& sink) {
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const SinkTable& table : tables) names.push_back(table.schema.name.text());
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(tables, [&](const SinkTable& table) { return is_named_by(table, pattern); })) continue;
    return base::bad_usage("sink {} gets no table {}", sink, pattern)
        .fix("{}", base::spelling_advice(schemas::table_pattern(pattern), names));
  }
  std::erase_if(tables, [&](const SinkTable& table) {
    return !patterns.empty() &&
           std::ranges::none_of(patterns, [&](const auto& pattern) { return is_named_by(table, pattern); });
  });
  return {};
}

Result<> check_row_rule(const std::string& where, const std::vector<SinkTable>& tables, bool for_replica) {
  WT_ASSIGN(const rules::Rule rule, rules::Rule::parse(where));
  if (rule.needs_old_row())
    return base::bad_usage("a backfill has only current rows, so old. and changed() do not apply")
        .fix("test the row's own columns");
  for (const SinkTable& table : tables) {
    const std::string name = table.schema.name.text();
    if (Result<> fits = rule.check(table.schema); !fits) {
      if (tables.size() > 1)
        fits.error().fix +=
            fmt::format("{}name the tables that it is for with --table", fits.error().fix.empty() ? "" : "; or ");
      return base::within(fits.error(), "the rule does not fit table {}", name);
    }
    if (for_replica && table.schema.keyless()) {
      return base::bad_usage("table {} has no key, so the rows that the target already has would be doubled", name)
          .fix("backfill all of it, without --where");
    }
  }
  return {};
}

}  // namespace

Result<std::vector<std::string>> tables_to_backfill(const stream::Client& client, const Component& sink) {
  WT_ASSIGN(const std::vector<SinkTable> tables, tables_of_sink(client, sink.spec));
  return qualified_names(tables);
}

Result<Json> backfill_sink(const stream::Client& client, const Component& sink, const TableChoice& choice,
                           const std::string& where) {
  const std::string& name = sink.spec.name;
  if (sink.is_source())
    return base::bad_usage("{} is a source", name)
        .fix("name a sink, or run `{}`", base::waltide_command("resync {}", sink.id()));
  WT_ASSIGN(std::vector<SinkTable> tables, tables_of_sink(client, sink.spec));
  WT_TRY(keep_named(tables, choice.patterns, name));
  WT_TRY(choice.expect(qualified_names(tables)));
  if (!where.empty()) WT_TRY(check_row_rule(where, tables, !sink.is_hook()));

  Json listed = Json::array();
  for (const auto& [source, table] : tables) {
    const stream::BackfillRequest request{sink.id(), table.topic, where, !sink.is_hook(),
                                          "`waltide backfill` asked for it"};
    const Result<int64_t> offset = stream::request_backfills(client, source, {&request, 1});
    if (!offset) {
      return base::within(offset.error(), "{} of the {} tables will be backfilled, but the request for {} failed",
                          listed.items().size(), tables.size(), table.name.text());
    }
    listed.push(Json::object({{"source", source}, {"table", table.name.text()}, {"request", *offset}}));
  }
  return Json::object({{"name", name}, {"sink", sink.id()}, {"tables", listed}});
}

}  // namespace app
