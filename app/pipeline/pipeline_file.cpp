#include "app/pipeline/pipeline_file.h"

#include <algorithm>
#include <filesystem>

#include "app/pipeline/format_keys.h"
#include "app/pipeline/kafka_keys.h"
#include "app/pipeline/sink_keys.h"
#include "app/pipeline/source_keys.h"
#include "base/files/text_file.h"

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

Result<Sink> read_named_sink(const Setting& setting, const Pipeline& pipeline) {
  WT_TRY(check_name(setting, setting.key()));
  if (std::ranges::any_of(pipeline.sources, [&](const Source& source) { return source.spec.name == setting.key(); })) {
    return setting.refuse(bad_usage("a source has this name too").fix("rename one of them"));
  }
  return read_sink(setting, pipeline);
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
  for (const Setting& setting : sources) {
    WT_TRY(check_name(setting, setting.key()));
    WT_ASSIGN(Source source, read_source(setting, pipeline.name));
    for (const Source& other : pipeline.sources) {
      if (other.url != source.url || (other.slot != source.slot && other.publication != source.publication)) continue;
      return setting.refuse(
          bad_usage("source {} has the same slot or publication", other.spec.name).fix("give each its own"));
    }
    pipeline.sources.push_back(std::move(source));
  }
  WT_ASSIGN(const std::vector<Setting> sinks, root["sinks"].entries());
  for (const Setting& setting : sinks) {
    if (left_out != nullptr && left_out->contains(setting.key())) continue;
    Result<Sink> sink = read_named_sink(setting, pipeline);
    if (!sink && left_out == nullptr) return base::Failure(sink.error());
    sink ? pipeline.sinks.push_back(*std::move(sink)) : void(left_out->emplace(setting.key(), sink.error()));
  }
  WT_TRY(apply_formats(root, pipeline));
  return pipeline;
}

Result<Pipeline> load_pipeline(const std::string& file) {
  const Result<std::string> text = base::read_text_file(file);
  if (!text) return base::Failure(text.error());
  return parse_pipeline(*text, file, base::process_environment);
}

}  // namespace app
