#include "app/pipeline/outline.h"

#include "app/pipeline/database_targets.h"
#include "app/pipeline/debezium_keys.h"

namespace app {

using base::Json;

Sink Component::stand_in() const {
  if (!is_hook()) return {spec, DatabaseOptions()};
  sinks::HookOptions hook;
  using enum schemas::Op;
  hook.filter.ops = {kInsert, kUpdate, kDelete, kTruncate, kRead};
  hook.target = sinks::WebhookTarget{"http://stand-in.invalid/"};
  hook.start_earliest = starts_earliest;
  if (has_dead_letters) hook.dead_letter_after = base::Millis();
  return {spec, std::move(hook)};
}

Outline outline_of(const Pipeline& pipeline) {
  Outline outline;
  for (const Source& source : pipeline.sources) {
    outline.push_back({.spec = {pipeline.name, source.spec.name}, .prefix = topic_prefix_of(source)});
  }
  for (const Sink& sink : pipeline.sinks) {
    if (const auto* database = std::get_if<DatabaseOptions>(&sink.target)) {
      outline.push_back({sink.spec, engine_key(database->engine), database->shards});
      continue;
    }
    const auto& hook = std::get<sinks::HookOptions>(sink.target);
    outline.push_back({sink.spec, std::holds_alternative<sinks::SlackTarget>(hook.target) ? "slack" : "webhook",
                       hook.workers, hook.dead_letter_after.has_value(), hook.start_earliest});
  }
  return outline;
}

Json encode_outline(const Outline& outline) {
  Json all = Json::array();
  for (const Component& part : outline) {
    Json from = Json::array();
    for (const auto& [source, tables] : part.spec.from)
      from.push(Json::object({{"source", source}, {"tables", tables}}));
    all.push(Json::object({{"pipeline", part.spec.pipeline},
                           {"name", part.spec.name},
                           {"target", part.target},
                           {"from", from},
                           {"topics", Json::array_of(part.spec.topics)},
                           {"workers", part.workers},
                           {"dead_letters", part.has_dead_letters},
                           {"earliest", part.starts_earliest},
                           {"prefix", part.prefix}}));
  }
  return all;
}

Outline decode_outline(const Json& json) {
  Outline outline;
  for (const Json& each : json.items()) {
    Component part{{each["pipeline"].text(), each["name"].text(), {}, each["topics"].texts()},
                   each["target"].text(),
                   static_cast<int32_t>(each["workers"].integer()),
                   each["dead_letters"].boolean(),
                   each["earliest"].boolean(),
                   each["prefix"].text()};
    for (const Json& from : each["from"].items())
      part.spec.from.push_back({from["source"].text(), from["tables"].text()});
    outline.push_back(std::move(part));
  }
  return outline;
}

}  // namespace app
