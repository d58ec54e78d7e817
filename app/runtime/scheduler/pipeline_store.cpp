#include "app/runtime/scheduler/pipeline_store.h"

namespace app {
namespace {

using base::Json;

constexpr std::string_view kPrefix = "pipeline/";

}  // namespace

Json::Member AppliedPipeline::record(const std::string& name) const {
  return {fmt::format("{}{}", kPrefix, name), Json::object({{"file", file},
                                                            {"text", text},
                                                            {"parts", encode_outline(outline)},
                                                            {"take_over_until_ms", take_over_until_ms}})};
}

PipelineStore read_pipeline_store(const stream::ControlLog& control) {
  PipelineStore pipeline_store;
  for (const auto& [key, record] : control.with_prefix(kPrefix)) {
    const Json& body = record.body;
    pipeline_store[key.substr(kPrefix.size())] = {body["file"].text(), body["text"].text(),
                                                  decode_outline(body["parts"]), body["take_over_until_ms"].integer(),
                                                  record.offset};
  }
  return pipeline_store;
}

base::Result<> check_source_names(const Outline& components, const Outline& others) {
  for (const Component& component : components) {
    for (const Component& other : others) {
      if (!component.is_source() || !other.is_source() || other.spec.pipeline == component.spec.pipeline) continue;
      if (other.spec.name != component.spec.name && other.prefix == component.prefix) {
        return base::fail("the topics of source {} start with {} too", other.id(), component.prefix)
            .fix("give source {} another name or topic.prefix", component.spec.name);
      }
      if (other.spec.name != component.spec.name) continue;
      return base::fail("pipeline {} already has a source {}, and a source's name starts its topics' names",
                        other.spec.pipeline, component.spec.name)
          .fix("give this source another name, or add these sinks to pipeline {}", other.spec.pipeline);
    }
  }
  return {};
}

Outline applied_before(const PipelineStore& pipeline_store, int64_t offset) {
  Outline all;
  for (const auto& [name, applied] : pipeline_store) {
    if (applied.offset < offset) all.insert(all.end(), applied.outline.begin(), applied.outline.end());
  }
  return all;
}

}  // namespace app
