#pragma once

#include <span>
#include <string>
#include <vector>

#include "rules/template.h"
#include "sinks/kind.h"

namespace sinks::hook {

/// One entry of a hook's `lookups`.
struct Lookup {
  std::string name;
  rules::Template sql;  ///< For one event. Each placeholder becomes a parameter.
  bool many = false;
  int64_t max_rows = 1000;  ///< For one event, with `many`.
  base::Millis timeout = base::Seconds(5);
  std::string url;        ///< Empty until connect_to_sources(), unless the file gives one.
  bool unmasked = false;  ///< It may read what a source hides.

  /// What errors call it, and its key among the hook's templates.
  [[nodiscard]] std::string label() const { return "lookup " + name; }
};

struct LookupSettings {
  std::vector<Lookup> queries;
  std::vector<std::string> source_urls;       ///< Of the sources that the hook's events can come from.
  std::vector<SourceSummary> hiding_sources;  ///< Those of the file that hide tables or columns.

  [[nodiscard]] bool empty() const { return queries.empty(); }

  /// Takes what it needs from the file's sources. Fails if a lookup has no URL, and it is not clear whose to use.
  base::Result<> connect_to_sources(const SinkSpec& spec, std::span<const SourceSummary> sources);
  /// All that it has taken from them, as for SinkConfig::source_settings().
  [[nodiscard]] std::string source_settings() const;

  /// The shapes that are known without a database.
  [[nodiscard]] rules::LookupShapes bare_shapes() const;
};

}  // namespace sinks::hook
