#include "app/pipeline/debezium_keys.h"

#include <algorithm>

#include "schemas/formats/debezium/format.h"

namespace app {
namespace {

using base::bad_usage;
using base::Result;
using base::Setting;
using schemas::debezium::Format;

Result<std::string> check_prefix(const std::string& prefix) {
  constexpr size_t kLongest = 120;
  const auto is_legal = [](char letter) {
    return (letter > 0 && std::isalnum(letter) != 0) || std::string_view("._-").contains(letter);
  };
  if (!prefix.empty() && prefix.size() <= kLongest && std::ranges::all_of(prefix, is_legal)) return prefix;
  return bad_usage("'{}' cannot start a topic's name", prefix)
      .fix("use up to {} letters, digits, dots, hyphens and underscores", kLongest);
}

Result<Format> read_block(const Setting& block, const std::string& source) {
  Setting::Keys keys = {"topic.prefix", "continue_topics"};
  for (const auto& [key, words] : debezium_choices()) keys.push_back(key);
  WT_TRY(block.expect_keys(keys));
  std::map<std::string, size_t> chosen;
  for (const auto& [key, words] : debezium_choices()) {
    WT_ASSIGN(chosen[key], block[key].present() ? block[key].choice(words) : Result<size_t>(0));
  }
  Format format{.topic_prefix = source,
                .decimals = static_cast<Format::Decimals>(chosen.at("decimal.handling.mode")),
                .times = static_cast<Format::Times>(chosen.at("time.precision.mode")),
                .binaries = static_cast<Format::Binaries>(chosen.at("binary.handling.mode")),
                .intervals = static_cast<Format::Intervals>(chosen.at("interval.handling.mode")),
                .hstores = static_cast<Format::Hstores>(chosen.at("hstore.handling.mode")),
                .unknown_types = chosen.at("include.unknown.datatypes") == 1,
                .key_schemas = chosen.at("key.converter.schemas.enable") == 1,
                .value_schemas = chosen.at("value.converter.schemas.enable") == 1,
                .tombstones = chosen.at("tombstones.on.delete") == 0,
                .truncates = chosen.at("skipped.operations") == 1};
  if (block["topic.prefix"].present()) {
    WT_ASSIGN(format.topic_prefix, block["topic.prefix"].parsed(check_prefix));
  }
  if (block["continue_topics"].present()) {
    WT_ASSIGN(format.continue_topics, block["continue_topics"].boolean());
  }
  return format;
}

Result<> check_reader(const Setting& setting, const Sink& sink, const connectors::SourceSpec& spec) {
  const auto* hook = std::get_if<sinks::HookOptions>(&sink.target);
  if (hook == nullptr) {
    return setting.refuse(
        bad_usage("a database sink cannot read source {}, since `format: debezium` loses data, such as NaN, the "
                  "parts of an interval and whole columns of some types",
                  spec.name)
            .fix("give the sink a second source on the same database, with `format: waltide`"));
  }
  if (spec.debezium->truncates || std::ranges::count(hook->filter.ops, schemas::Op::kTruncate) == 0) return {};
  return setting["ops"].refuse(bad_usage("source {} writes no truncates", spec.name)
                                   .fix("add `skipped.operations: none` to its `debezium:` block"));
}

/// Looks at the file, since a node leaves out the sinks whose variables it lacks.
bool may_have_sinks(const Setting& root, const std::string& source) {
  const auto names_it = [&](const Setting& from) {
    const Result<std::string> text = from.text();
    return !text || text->substr(0, text->find('.')) == source;
  };
  return std::ranges::any_of(root["sinks"].entries().value_or(std::vector<Setting>()), [&](const Setting& sink) {
    return std::ranges::any_of(sink["from"].items().value_or(std::vector<Setting>()), names_it);
  });
}

}  // namespace

const std::string& topic_prefix_of(const Source& source) {
  return source.spec.debezium ? source.spec.debezium->topic_prefix : source.spec.name;
}

const std::vector<std::pair<std::string, Setting::Keys>>& debezium_choices() {
  static const std::vector<std::pair<std::string, Setting::Keys>> kChoices = {
      {"key.converter.schemas.enable", {"false", "true"}},
      {"value.converter.schemas.enable", {"false", "true"}},
      {"decimal.handling.mode", {"precise", "double", "string"}},
      {"time.precision.mode",
       {"adaptive", "adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds"}},
      {"binary.handling.mode", {"bytes", "base64", "base64-url-safe", "hex"}},
      {"interval.handling.mode", {"numeric", "string"}},
      {"hstore.handling.mode", {"json", "map"}},
      {"include.unknown.datatypes", {"false", "true"}},
      {"tombstones.on.delete", {"true", "false"}},
      {"skipped.operations", {"t", "none"}},
  };
  return kChoices;
}

Result<> read_format(const Setting& source, connectors::SourceSpec& spec) {
  WT_ASSIGN(const size_t chosen,
            source["format"].present() ? source["format"].choice({"waltide", "debezium"}) : Result<size_t>(0));
  WT_ASSIGN(Format format, read_block(source["debezium"], spec.name));
  if (chosen == 0) {
    if (!source["debezium"].present()) return {};
    return source["debezium"].refuse(bad_usage("these settings need `format: debezium`").fix("add it to the source"));
  }
  format.whole_rows = source["before"].present() && spec.complete_rows;
  spec.debezium = std::make_shared<const Format>(std::move(format));
  return {};
}

Result<> settle_debezium(const Setting& root, Pipeline& pipeline) {
  for (Source& source : pipeline.sources) {
    connectors::SourceSpec& spec = source.spec;
    if (!spec.debezium) continue;
    const Setting setting = root["sources"][spec.name];
    if (std::ranges::count(pipeline.sources, topic_prefix_of(source), topic_prefix_of) > 1) {
      return setting.refuse(bad_usage("another source's topics start with {} too", topic_prefix_of(source))
                                .fix("give each a topic.prefix of its own"));
    }
    for (const Sink& sink : pipeline.sinks) {
      if (std::ranges::count(sink.spec.from, spec.name, &sinks::Selection::source) == 0) continue;
      WT_TRY(check_reader(root["sinks"][sink.spec.name], sink, spec));
    }
    // Unless values are to show whole rows, only the rules of hooks have a use for the row store.
    if (!setting["before"].present()) spec.complete_rows = may_have_sinks(root, spec.name);
  }
  return {};
}

}  // namespace app
