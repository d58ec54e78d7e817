#include "app/pipeline/sink_keys.h"

#include <algorithm>
#include <cctype>

#include "base/text/spelling.h"
#include "base/text/text.h"
#include "sinks/registry/registry.h"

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
    others.insert(others.end(), schema.other_keys.keys().begin(), schema.other_keys.keys().end());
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
  constexpr size_t kMaxTopicName = 249;
  constexpr std::string_view kPrefix = "topic:";
  WT_ASSIGN(const std::string text, entry.text());
  if (!text.starts_with(kPrefix)) return std::nullopt;
  std::string topic(base::trim(std::string_view(text).substr(kPrefix.size())));
  const auto is_legal = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("._-").contains(letter);
  };
  if (!topic.empty() && topic.size() <= kMaxTopicName && std::ranges::all_of(topic, is_legal)) return topic;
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

}  // namespace

Result<Sink> read_sink(const Setting& setting, const Pipeline& pipeline) {
  std::vector<sinks::SourceSummary> sources;
  std::vector<std::string> source_names;
  for (const Source& source : pipeline.sources) {
    sources.push_back(
        {source.spec.name, source.spec.partitions, source.url, source.publication, !source.spec.column_rules.empty()});
    source_names.push_back(source.spec.name);
  }
  Sink sink{.spec = {pipeline.name, setting.key()}};
  WT_ASSIGN(sink.kind, find_kind_of(setting));
  WT_TRY(setting.expect_keys(allowed_keys(sink.kind)));
  WT_ASSIGN(sink.config, sink.kind->read(setting, sources));
  WT_TRY(read_from(setting["from"], source_names, sink));
  return sink;
}

}  // namespace app
