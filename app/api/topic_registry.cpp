#include "app/api/topic_registry.h"

#include <algorithm>

#include "base/text/text.h"
#include "sinks/hook/kind/kind.h"

namespace app {

stream::RegistryAddress registry_of_topic(const ComponentSpecs& specs, const std::string& topic) {
  const auto writes_it = [&](const connectors::SourceSpec& source) {
    return topic.starts_with(source.topic_prefix() + ".") ||
           std::ranges::any_of(source.routed_topics(),
                               [&](const std::string& each) { return base::matches_glob(each, topic); });
  };
  // A topic can have a source's prefix and be another producer's.
  for (const ComponentSpec& spec : specs) {
    const sinks::hook::HookConfig* hook = spec.sink ? sinks::hook::HookConfig::of(*spec.sink) : nullptr;
    if (hook == nullptr || hook->options().registry.is_built_in()) continue;
    if (std::ranges::count(spec.sink->spec.topics, topic) > 0) return hook->options().registry;
  }
  for (const ComponentSpec& spec : specs) {
    if (spec.source && spec.source->spec.writes_avro && writes_it(spec.source->spec)) return spec.source->spec.registry;
  }
  return {};
}

}  // namespace app
