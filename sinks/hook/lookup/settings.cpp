#include "sinks/hook/lookup/settings.h"

#include <algorithm>

#include "base/text/text.h"

namespace sinks::hook {

base::Result<> LookupSettings::connect_to_sources(const SinkSpec& spec, std::span<const SourceSummary> sources) {
  const std::vector<std::string> named = spec.sources();
  for (const SourceSummary& source : sources) {
    // Any source may be the one that writes a plain topic.
    if (named.empty() || std::ranges::count(named, source.name) > 0) source_urls.push_back(source.url);
    if (source.find_hidden) hiding_sources.push_back(source);
  }
  for (Lookup& lookup : queries) {
    if (!lookup.url.empty()) continue;
    if (source_urls.size() != 1) {
      return base::bad_usage("{} needs a database, since the sink has {}", lookup.label(),
                             source_urls.empty() ? "no source" : "several sources to choose from")
          .fix("write it as {{sql: ..., postgres: URL}}");
    }
    lookup.url = source_urls[0];
  }
  return {};
}

std::string LookupSettings::source_settings() const {
  std::string all = base::join(source_urls, "\n");
  for (const SourceSummary& source : hiding_sources) all += "\n" + source.hiding_patterns;
  return all;
}

rules::LookupShapes LookupSettings::bare_shapes() const {
  rules::LookupShapes shapes;
  for (const Lookup& lookup : queries)
    shapes.push_back(std::make_shared<const rules::LookupShape>(rules::LookupShape{lookup.name, lookup.many}));
  return shapes;
}

}  // namespace sinks::hook
