#include "sinks/database/kind/keys.h"

#include <algorithm>

#include "base/config/json_schema.h"
#include "base/text/text.h"

namespace sinks::database {
namespace {

using base::bad_usage;
using base::Result;
using base::Setting;

constexpr int64_t kMaxWorkers = 64;
constexpr size_t kMaxNameBytes = 63;

// The first two are in the order of their enums.
const Setting::Keys kExisting = {"refuse", "replace", "merge"};
const Setting::Keys kSchemaChanges = {"follow", "additive", "stop"};
const Setting::Keys kSchemaScopes = {"tables", "full"};
const Setting::Keys kModes = {"transactional", "parallel"};

Result<> check_identifier(const Setting& setting, std::string_view name) {
  if (!name.empty() && name.size() <= kMaxNameBytes && !name.contains('\0')) return {};
  return setting.refuse(bad_usage("'{}' cannot be a name in a database", name).fix("use 1 to 63 bytes"));
}

/// true, false, or a name in place of `fallback`. Empty for false.
Result<std::string> read_switch(const Setting& setting, const char* fallback) {
  if (!setting.present()) return "";
  if (const Result<bool> on = setting.boolean()) return *on ? fallback : "";
  return setting.text();
}

Result<std::string> read_column(const Setting& setting, const char* fallback) {
  WT_ASSIGN(std::string name, read_switch(setting, fallback));
  if (!name.empty()) WT_TRY(check_identifier(setting, name));
  return name;
}

Result<Rename> read_rename(const Setting& entry, std::span<const SourceSummary> sources) {
  const std::string& from = entry.key();
  WT_ASSIGN(const std::string to, entry.text());
  Rename rename{read_tables(from.contains('.') || from == "*" ? from : from + ".*", sources)};
  const bool many = rename.tables.tables.contains('*');
  if (const size_t dot = to.find('.'); dot != std::string::npos) {
    rename.schema = to.substr(0, dot);
    rename.table = to.substr(dot + 1);
    WT_TRY(check_identifier(entry, rename.schema));
    WT_TRY(check_identifier(entry, rename.table));
  } else {
    (many && !to.contains('*') ? rename.schema : rename.table) = to;
    WT_TRY(check_identifier(entry, to));
  }
  if (!from.contains('.') && !rename.table.empty() && !rename.table.contains('*')) {
    return entry.refuse(bad_usage("'{}' is taken for a schema, and '{}' is one table", from, to)
                            .fix("to rename a table, name it with its schema, as in public.{}", from));
  }
  if (rename.schema.contains('*') || rename.schema == "waltide")
    return entry.refuse(bad_usage("'{}' cannot be a schema in the target", rename.schema).fix("choose another name"));
  return rename;
}

Result<rules::Rule> read_rule(const Setting& setting) {
  WT_ASSIGN(rules::Rule rule, setting.parsed(rules::Rule::parse));
  if (!rule.needs_old_row()) return rule;
  return setting.refuse(bad_usage("this sink's `where` picks rows, so it cannot use old values or changed()")
                            .fix("test only the row's own columns"));
}

Result<> read_filters(const Setting& where, std::span<const SourceSummary> sources, Options& options) {
  if (!where.present()) return {};
  WT_ASSIGN(const std::vector<Setting> entries, where.is_mapping() ? where.entries() : std::vector{where});
  for (const Setting& entry : entries) {
    WT_ASSIGN(rules::Rule rule, read_rule(entry));
    options.filters.push_back({where.is_mapping() ? read_tables(entry.key(), sources) : Selection(), std::move(rule)});
  }
  return {};
}

Result<> read_unmatched_filters(const Setting& setting, std::span<const SourceSummary> sources, Options& options) {
  if (!setting.present()) return {};
  WT_ASSIGN(const std::vector<Setting> items, setting.items());
  for (const Setting& item : items) {
    WT_ASSIGN(const std::string text, item.text());
    const auto filter = std::ranges::find(options.filters, read_tables(text, sources), &RowFilter::tables);
    if (filter == options.filters.end())
      return item.refuse(bad_usage("`where` has no entry for '{}'", text).fix("spell it as it stands there"));
    filter->may_match_nothing = true;
  }
  return {};
}

Result<> read_mode(const DatabaseKind& kind, const Setting& sink, std::span<const SourceSummary> sources,
                   Options& options) {
  WT_ASSIGN(const size_t mode, sink["mode"].present() ? sink["mode"].choice(kModes) : 0);
  const Setting workers = sink["workers"];
  if (mode == 0 && workers.present()) {
    return workers.refuse(bad_usage("a transactional sink has one worker").fix("remove this, or set `mode: parallel`"));
  }
  if (workers.present()) {
    WT_ASSIGN(options.shards, workers.integer(1, kMaxWorkers));
  } else if (mode == 1 && kind.has_concurrent_writers()) {
    constexpr int32_t kMostByDefault = 8;
    for (const SourceSummary& source : sources)
      options.shards = std::clamp(source.partitions, options.shards, kMostByDefault);
    options.shards = std::max(options.shards, 2);
  }
  return {};
}

Result<> read_history(const Setting& setting, Options& options) {
  WT_ASSIGN(const std::string name, read_switch(setting, "waltide_history"));
  if (name.empty()) return {};
  const size_t dot = name.find('.');
  options.history = dot == std::string::npos ? schemas::TableName{"public", name}
                                             : schemas::TableName{name.substr(0, dot), name.substr(dot + 1)};
  WT_TRY(check_identifier(setting, options.history->schema));
  return check_identifier(setting, options.history->table);
}

/// The key that makes the target's tables or rows other than the source's, if there is one.
std::string_view key_against_full_schema(const Options& options) {
  if (!options.renames.empty()) return "rename";
  if (!options.filters.empty()) return "where";
  if (!options.deleted_column.empty()) return "soft_delete";
  if (!options.source_column.empty()) return "source_column";
  if (options.existing == Existing::kMerge) return "existing: merge";
  if (options.schema_changes != SchemaChanges::kFollow) return "schema_changes";
  return options.shards > 1 ? "mode: parallel" : "";
}

Result<> read_schema_scope(const DatabaseKind& kind, const Setting& sink, std::span<const SourceSummary> sources,
                           Options& options) {
  const Setting setting = sink["schema"];
  WT_ASSIGN(const size_t scope, setting.present() ? setting.choice(kSchemaScopes) : 0);
  if (scope == 0) return {};
  if (const Result<> fits = check_full_schema_options(kind, options); !fits) return setting.refuse(fits.error());
  WT_ASSIGN(const std::vector<Setting> from, sink["from"].items());
  for (const Setting& entry : from) {
    WT_ASSIGN(const std::string text, entry.text());
    const auto source = std::ranges::find(sources, text.substr(0, text.find('.')), &SourceSummary::name);
    if (source == sources.end()) continue;
    if (options.full_schema &&
        options.full_schema->publication + options.full_schema->source_url != source->publication + source->url)
      return setting.refuse(bad_usage("a target can have the whole schema of only one source")
                                .fix("give each source a target of its own"));
    if (source->hides_columns) {
      return setting.refuse(
          bad_usage("source {} masks or excludes columns, which the whole schema depends on", source->name)
              .fix("remove `schema: full`, or read a source without mask_columns and exclude_columns"));
    }
    options.full_schema = {source->url, source->publication};
  }
  return {};
}

}  // namespace

Selection read_tables(const std::string& text, std::span<const SourceSummary> sources) {
  const size_t dot = text.find('.');
  const bool has_source =
      std::ranges::count(text, '.') > 1 &&
      std::ranges::any_of(sources, [&](const SourceSummary& source) { return source.name == text.substr(0, dot); });
  return has_source ? Selection{text.substr(0, dot), text.substr(dot + 1)}
                    : Selection{"", schemas::table_pattern(text)};
}

base::Json table_keys() {
  namespace schema = base::json_schema;
  return schema::properties({
      {"where", "Which rows to keep: a rule, or a rule for each table.",
       schema::any_of({schema::text(), schema::map_of(schema::text())})},
      {"allow_unmatched", "The entries of where that need not match a table yet.",
       schema::one_or_many(schema::text(), true)},
      {"rename", "Other names for schemas and tables.", schema::map_of(schema::text())},
  });
}

Result<> read_table_keys(const Setting& sink, std::span<const SourceSummary> sources, Options& options) {
  WT_ASSIGN(const std::vector<Setting> renames, sink["rename"].entries());
  for (const Setting& entry : renames) {
    WT_ASSIGN(options.renames.emplace_back(), read_rename(entry, sources));
  }
  WT_TRY(read_filters(sink["where"], sources, options));
  return read_unmatched_filters(sink["allow_unmatched"], sources, options);
}

Result<> check_full_schema_options(const DatabaseKind& kind, const Options& options) {
  if (!kind.restores_dumps())
    return bad_usage("a {} target cannot take PostgreSQL's whole schema", kind.title()).fix("leave `schema` at tables");
  const std::string_view key = key_against_full_schema(options);
  if (key.empty()) return {};
  return bad_usage("`schema: full` makes the target the same database as the source, which `{}` does not allow", key)
      .fix("remove one of the two");
}

base::Json shared_keys() {
  namespace schema = base::json_schema;
  return schema::properties(
      {
          {"existing", "What to do about a table with rows that this sink did not write.", schema::choice(kExisting)},
          {"schema", "tables keeps the tables. full gives a PostgreSQL target all that pg_dump would.",
           schema::choice(kSchemaScopes)},
          {"schema_changes", "Which changes to a table's shape the target follows.", schema::choice(kSchemaChanges)},
          {"mode",
           "transactional applies whole transactions in order. parallel is faster, and keeps order for each key.",
           schema::choice(kModes)},
          {"workers", "In parallel mode, the connections for each source.", schema::integer(1, kMaxWorkers)},
          {"soft_delete", "true or a column's name: marks rows, and does not remove them.", schema::text()},
          {"history", "true or a table's name: appends every change to it.", schema::text()},
          {"source_column", "true or a column's name: lets several sources share tables.", schema::text()},
      },
      table_keys());
}

Result<Options> read_options(const DatabaseKind& kind, const Setting& sink, std::span<const SourceSummary> sources) {
  Options options;
  const Setting address = sink[std::string(kind.name())];
  WT_TRY(address.parsed([&](const std::string& url) { return kind.describe(url); }));
  WT_ASSIGN(options.url, address.text());
  if (sink["existing"].present()) {
    WT_ASSIGN(const size_t existing, sink["existing"].choice(kExisting));
    options.existing = static_cast<Existing>(existing);
  }
  if (sink["schema_changes"].present()) {
    WT_ASSIGN(const size_t policy, sink["schema_changes"].choice(kSchemaChanges));
    options.schema_changes = static_cast<SchemaChanges>(policy);
  }
  WT_TRY(read_mode(kind, sink, sources, options));
  WT_TRY(read_table_keys(sink, sources, options));
  WT_ASSIGN(options.deleted_column, read_column(sink["soft_delete"], "_deleted_at"));
  WT_ASSIGN(options.source_column, read_column(sink["source_column"], "_source"));
  WT_TRY(read_history(sink["history"], options));
  WT_TRY(read_schema_scope(kind, sink, sources, options));
  return options;
}

}  // namespace sinks::database
