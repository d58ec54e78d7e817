#include "app/pipeline/sink_keys.h"

#include <algorithm>
#include <cctype>

#include "base/text/spelling.h"
#include "base/text/text.h"
#include "connectors/postgres/catalog/catalog.h"
#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/tables/name_store.h"
#include "sinks/hook/kind/kind.h"
#include "sinks/registry/registry.h"
#include "stream/topics.h"

namespace app {
namespace {

using base::bad_usage;
using base::Result;
using base::Setting;

/// The keys that a sink of this kind can have, or those of any kind if it is null. They include the keys that name
/// related kinds, since a typo may have meant one of those.
Setting::Keys allowed_keys(const sinks::Kind* kind) {
  const std::string family = kind == nullptr ? "" : kind->schema().family;
  Setting::Keys keys = {"from"};
  Setting::Keys others;
  for (const sinks::Kind* each : sinks::registered_kinds()) {
    const sinks::KindSchema schema = each->schema();
    if (kind != nullptr && schema.family != family) continue;
    keys.emplace_back(each->name());
    for (const std::string& key : schema.other_keys.keys()) {
      if (std::ranges::count(others, key) == 0) others.push_back(key);
    }
  }
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

/// For a sink that names no kind. Its first unknown key is either a typo or an unknown kind of sink.
Result<> check_unknown_keys(const Setting& sink, const std::string& kind_names) {
  const Setting::Keys known = allowed_keys(nullptr);
  WT_ASSIGN(const std::vector<Setting> entries, sink.entries());
  const auto unknown =
      std::ranges::find_if(entries, [&](const Setting& entry) { return std::ranges::count(known, entry.key()) == 0; });
  if (unknown != entries.end() && !base::near_miss(unknown->key(), known)) {
    return unknown->refuse(bad_usage("unknown kind of sink '{}'", unknown->key()).fix("use one of {}", kind_names));
  }
  return sink.expect_keys(known);
}

Result<const sinks::Kind*> find_kind_of(const Setting& sink) {
  std::vector<std::string> names;
  std::vector<const sinks::Kind*> named;
  for (const sinks::Kind* kind : sinks::registered_kinds()) {
    if (sink[names.emplace_back(kind->name())].present()) named.push_back(kind);
  }
  if (named.size() == 1) return named[0];
  const std::string all = base::join(names, ", ");
  if (named.empty()) WT_TRY(check_unknown_keys(sink, all));
  return sink.refuse(bad_usage("a sink needs exactly one target").fix("give it one of {}", all));
}

/// The plain topic that an entry of `from` names, if it names one.
Result<std::optional<std::string>> read_plain_topic(const Setting& entry) {
  constexpr std::string_view kPrefix = "topic:";
  WT_ASSIGN(const std::string text, entry.text());
  if (!text.starts_with(kPrefix)) return std::nullopt;
  std::string topic(base::trim(std::string_view(text).substr(kPrefix.size())));
  if (stream::is_topic_name(topic)) return topic;
  return entry.refuse(
      bad_usage("'{}' cannot be a topic's name", topic).fix("use letters, digits, dots, hyphens and underscores"));
}

Result<> check_plain_topics(const Sink& sink) {
  if (sink.kind->reads_plain_topics()) return sink.config->check_plain_topics();
  return bad_usage("only a {} sink can read a plain topic",
                   sinks::kind_titles([](const sinks::Kind& kind) { return kind.reads_plain_topics(); }));
}

Result<> read_from(const Setting& from, const std::vector<std::string>& sources, Sink& sink) {
  WT_ASSIGN(const std::vector<Setting> items, from.items());
  if (items.empty()) return from.refuse(bad_usage("the list is empty").fix("name a source, or one of its tables"));
  for (const Setting& item : items) {
    WT_ASSIGN(const std::optional<std::string> topic, read_plain_topic(item));
    if (topic) {
      const Result<> valid = check_plain_topics(sink);
      if (!valid) return item.refuse(valid.error());
      sink.spec.topics.push_back(*topic);
      continue;
    }
    WT_ASSIGN(const std::string text, item.text());
    const size_t dot = text.find('.');
    const std::string source = text.substr(0, dot);
    if (std::ranges::count(sources, source) == 0) {
      return item.refuse(bad_usage("there is no source '{}'", source)
                             .fix("{}", sources.empty() ? fmt::format("write 'topic:{}' to read a topic", text)
                                                        : base::spelling_advice(source, sources)));
    }
    sink.spec.from.push_back({source, dot == std::string::npos ? "*" : schemas::table_pattern(text.substr(dot + 1))});
  }
  return {};
}

/// As sinks::FindHiddenTables.
Result<std::map<uint32_t, sinks::HiddenTable>> find_hidden_tables(const Source& source,
                                                                  base::pg::Connection& connection,
                                                                  const stream::Client* log) {
  base::Json stored;
  if (log != nullptr) {
    WT_ASSIGN(const auto control, stream::ControlLog::open_existing(*log));
    stored = connectors::postgres::stored_names(control, source.spec.name);
  }
  if (stored.is_null()) {
    WT_ASSIGN(const auto publication, connectors::postgres::read_publication(connection, source.publication));
    stored = publication.names;
  }
  WT_ASSIGN(const connectors::postgres::CatalogNames catalog,
            connectors::postgres::read_names(connection, source.spec));
  auto history = connectors::postgres::NameHistory::from_json(stored);
  history.observe(catalog, source.spec);
  std::map<uint32_t, sinks::HiddenTable> hidden;
  for (const auto& table : catalog.tables) {
    const bool is_excluded = (!table.is_partition && source.spec.excludes(table.name)) ||
                             history.excluded_as(table.oid, table.name, source.spec);
    std::set<int32_t> columns = history.hidden_numbers(table.oid);
    if (is_excluded || !columns.empty()) hidden[table.oid] = {is_excluded, std::move(columns)};
  }
  return hidden;
}

sinks::SourceSummary summary_of(const Source& source) {
  const connectors::SourceSpec& spec = source.spec;
  sinks::SourceSummary summary{spec.name, spec.partitions, source.url, source.publication, !spec.column_rules.empty()};
  for (const std::string& pattern : spec.exclude_tables) summary.hiding_patterns += fmt::format("table {}\n", pattern);
  for (const connectors::ColumnRule& rule : spec.column_rules)
    summary.hiding_patterns += fmt::format("column {}\n", rule.pattern);
  if (!summary.hiding_patterns.empty()) summary.find_hidden = std::bind_front(find_hidden_tables, source);
  return summary;
}

/// Which database a hook's lookups ask depends on `from`, which its kind does not read.
Result<> connect_lookups(const Setting& setting, std::span<const sinks::SourceSummary> sources, Sink& sink) {
  const sinks::hook::HookConfig* hook = sinks::hook::HookConfig::of(sink);
  if (hook == nullptr || hook->options().lookups.empty()) return {};
  sinks::HookOptions options = hook->options();
  if (const Result<> connected = options.lookups.connect_to_sources(sink.spec, sources); !connected)
    return setting["lookups"].refuse(connected.error());
  sink.config = std::make_shared<const sinks::hook::HookConfig>(std::move(options));
  return {};
}

Result<> connect_registry(const Setting& setting, std::span<const Source> sources, Sink& sink) {
  const sinks::hook::HookConfig* hook = sinks::hook::HookConfig::of(sink);
  if (hook == nullptr) return {};
  const bool has_own = setting["registry"].present();
  if (has_own && sink.spec.topics.empty()) {
    return setting["registry"].refuse(
        bad_usage("a hook needs a registry only for plain topics, and this one reads none").fix("remove it"));
  }
  if (has_own || sink.spec.topics.empty()) return {};
  sinks::HookOptions options = hook->options();
  Result<stream::RegistryAddress> shared = registry_of_sources(sources);
  if (!shared) return setting["from"].refuse(shared.error());
  options.registry = *std::move(shared);
  sink.config = std::make_shared<const sinks::hook::HookConfig>(std::move(options));
  return {};
}

}  // namespace

Result<stream::RegistryAddress> registry_of_sources(std::span<const Source> sources) {
  const connectors::SourceSpec* first = nullptr;
  for (const Source& source : sources) {
    if (!source.spec.writes_avro) continue;
    if (first == nullptr) first = &source.spec;
    if (first->registry.url == source.spec.registry.url) continue;
    return bad_usage("sources {} and {} have different registries, so that of a plain topic is not known", first->name,
                     source.spec.name)
        .fix("give the sink a `registry` of its own");
  }
  return first == nullptr ? stream::RegistryAddress() : first->registry;
}

Result<Sink> read_sink(const Setting& setting, const Pipeline& pipeline) {
  std::vector<sinks::SourceSummary> sources;
  std::vector<std::string> source_names;
  for (const Source& source : pipeline.sources) {
    sources.push_back(summary_of(source));
    source_names.push_back(source.spec.name);
  }
  Sink sink{.spec = {pipeline.name, setting.key()}};
  WT_ASSIGN(sink.kind, find_kind_of(setting));
  WT_TRY(setting.expect_keys(allowed_keys(sink.kind)));
  WT_ASSIGN(sink.config, sink.kind->read(setting, sources));
  WT_TRY(read_from(setting["from"], source_names, sink));
  WT_TRY(connect_lookups(setting, sources, sink));
  WT_TRY(connect_registry(setting, pipeline.sources, sink));
  return sink;
}

}  // namespace app
