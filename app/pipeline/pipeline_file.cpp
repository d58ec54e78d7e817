#include "app/pipeline/pipeline_file.h"

#include <algorithm>
#include <filesystem>

#include "app/pipeline/database_keys.h"
#include "app/pipeline/debezium_keys.h"
#include "app/pipeline/hook_keys.h"
#include "app/pipeline/kafka_keys.h"
#include "app/pipeline/source_keys.h"
#include "base/files/text_file.h"
#include "base/text/text.h"
#include "sinks/hook/render/validation.h"

namespace app {
namespace {

using base::bad_usage;
using base::Result;
using base::Setting;

Result<> check_name(const Setting& place, const std::string& name) {
  if (is_valid_name(name)) return {};
  return place.refuse(bad_usage("'{}' cannot be a name", name)
                          .fix("use up to 63 letters, digits, hyphens and underscores, as in {}", to_valid_name(name)));
}

Result<> read_from(const Setting& from, const std::vector<std::string>& sources, Sink& sink) {
  WT_ASSIGN(const std::vector<Setting> items, from.items());
  if (items.empty()) return from.refuse(bad_usage("the list is empty").fix("name a source, or one of its tables"));
  for (const Setting& item : items) {
    WT_ASSIGN(const std::optional<std::string> topic, read_plain_topic(item));
    if (topic) {
      const auto* hook = std::get_if<sinks::HookOptions>(&sink.target);
      const Result<> valid = hook != nullptr ? sinks::validate_for_topics(*hook)
                                             : bad_usage("only a webhook or Slack sink can read a plain topic");
      if (!valid) return item.refuse(valid.error());
      sink.spec.topics.push_back(*topic);
      continue;
    }
    WT_ASSIGN(const std::string text, item.text());
    const size_t dot = text.find('.');
    const std::string source = text.substr(0, dot);
    if (std::ranges::count(sources, source) == 0) {
      return item.refuse(
          bad_usage("there is no source '{}'", source)
              .fix("did you mean '{}'?", sources.empty() ? "topic:" + text : base::nearest(source, sources)));
    }
    sink.spec.from.push_back({source, dot == std::string::npos ? "*" : table_pattern(text.substr(dot + 1))});
  }
  return {};
}

Result<Sink> read_sink(const Setting& setting, const Pipeline& pipeline, const std::vector<std::string>& sources) {
  WT_TRY(check_name(setting, setting.key()));
  if (std::ranges::count(sources, setting.key()) > 0) {
    return setting.refuse(bad_usage("a source has this name too").fix("rename one of them"));
  }
  const Setting::Keys kinds = {"postgres", "mysql", "sqlite", "webhook", "slack"};
  if (const auto count = std::ranges::count_if(kinds, [&](const std::string& kind) { return setting[kind].present(); });
      count != 1) {
    if (count == 0) {
      Setting::Keys keys = database_keys();
      keys.insert(keys.end(),
                  {"webhook", "slack", "ops", "becomes", "initial", "start", "concurrency", "timeout", "dead_letter"});
      WT_TRY(setting.expect_keys(keys));
    }
    return setting.refuse(
        bad_usage("a sink needs exactly one target").fix("give it one of {}", base::join(kinds, ", ")));
  }
  Sink sink{.spec = {pipeline.name, setting.key()}};
  if (!setting["webhook"].present() && !setting["slack"].present()) {
    WT_ASSIGN(sink.target, read_database(setting, pipeline.sources));
  } else {
    WT_ASSIGN(sink.target, read_hook(setting));
  }
  WT_TRY(read_from(setting["from"], sources, sink));
  return sink;
}

}  // namespace

Result<Pipeline> parse_pipeline(const std::string& text, const std::string& file, const base::Environment& environment,
                                base::LeftOut* left_out) {
  WT_ASSIGN(const Setting root, Setting::parse(text, file, environment, left_out));
  WT_TRY(root.expect_keys({"name", "sources", "sinks", "kafka"}));
  Pipeline pipeline{.name = to_valid_name(std::filesystem::path(file).stem().string())};
  if (root["name"].present()) {
    WT_ASSIGN(pipeline.name, root["name"].text());
    WT_TRY(check_name(root["name"], pipeline.name));
  }
  WT_ASSIGN(pipeline.kafka, read_kafka(root["kafka"]));
  WT_ASSIGN(const std::vector<Setting> sources, root["sources"].entries());
  if (sources.empty() && !root["sinks"].present())
    return root.refuse(bad_usage("the file has no sources").fix("add one under `sources:`"));
  std::vector<std::string> names;
  for (const Setting& setting : sources) {
    WT_TRY(check_name(setting, setting.key()));
    WT_ASSIGN(Source source, read_source(setting, pipeline.name));
    for (const Source& other : pipeline.sources) {
      if (other.url != source.url || (other.slot != source.slot && other.publication != source.publication)) continue;
      return setting.refuse(
          bad_usage("source {} has the same slot or publication", other.spec.name).fix("give each its own"));
    }
    pipeline.sources.push_back(std::move(source));
    names.push_back(setting.key());
  }
  WT_ASSIGN(const std::vector<Setting> sinks, root["sinks"].entries());
  for (const Setting& setting : sinks) {
    if (left_out != nullptr && left_out->contains(setting.key())) continue;
    Result<Sink> sink = read_sink(setting, pipeline, names);
    if (!sink && left_out == nullptr) return base::Failure(sink.error());
    sink ? pipeline.sinks.push_back(*std::move(sink)) : void(left_out->emplace(setting.key(), sink.error()));
  }
  WT_TRY(settle_debezium(root, pipeline));
  return pipeline;
}

Result<Pipeline> load_pipeline(const std::string& file) {
  const Result<std::string> text = base::read_text_file(file);
  if (!text) return base::Failure(text.error());
  return parse_pipeline(*text, file, base::process_environment);
}

}  // namespace app
