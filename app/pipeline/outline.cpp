#include "app/pipeline/outline.h"

#include "sinks/hook/kind/kind.h"
#include "sinks/registry/registry.h"

namespace app {

using base::Json;

const sinks::Kind* Component::sink_kind() const { return sinks::find_kind(target); }

sinks::PlacementClass Component::placement() const {
  return sink_kind() == nullptr ? sinks::PlacementClass::kOnePerNode : sink_kind()->placement();
}

bool Component::is_hook() const { return sink_kind() != nullptr && sinks::hook::is_hook_kind(*sink_kind()); }

Outline outline_of(const Pipeline& pipeline) {
  Outline outline;
  for (const Source& source : pipeline.sources) {
    outline.push_back({.spec = {pipeline.name, source.spec.name}, .prefix = source.spec.topic_prefix()});
  }
  for (const Sink& sink : pipeline.sinks) {
    outline.push_back({sink.spec, std::string(sink.kind->name()), sink.config->summary()});
  }
  return outline;
}

Json encode_outline(const Outline& outline) {
  Json all = Json::array();
  for (const Component& component : outline) {
    Json from = Json::array();
    for (const auto& [source, tables] : component.spec.from)
      from.push(Json::object({{"source", source}, {"tables", tables}}));
    all.push(Json::object({{"pipeline", component.spec.pipeline},
                           {"name", component.spec.name},
                           {"target", component.target},
                           {"from", from},
                           {"topics", Json::array_of(component.spec.topics)},
                           {"workers", component.summary.workers},
                           {"dead_letters", component.summary.has_dead_letters},
                           {"earliest", component.summary.starts_earliest},
                           {"initial", component.summary.wants_first_copy},
                           {"old_rows", component.summary.needs_old_rows},
                           {"prefix", component.prefix}}));
  }
  return all;
}

Outline decode_outline(const Json& json) {
  Outline outline;
  for (const Json& each : json.items()) {
    Component component{{each["pipeline"].text(), each["name"].text(), {}, each["topics"].texts()},
                        each["target"].text(),
                        {static_cast<int32_t>(each["workers"].integer()), each["dead_letters"].boolean(),
                         each["earliest"].boolean(), each["initial"].boolean(), each["old_rows"].boolean()},
                        each["prefix"].text()};
    for (const Json& from : each["from"].items())
      component.spec.from.push_back({from["source"].text(), from["tables"].text()});
    outline.push_back(std::move(component));
  }
  return outline;
}

}  // namespace app
