#pragma once

#include <expected>
#include <string>

#include "app/preview/draft.h"
#include "sinks/hook/preview/dry_run.h"

namespace app {

struct PreviewQuery {
  std::string sink;
  base::Json written;  ///< The sink's settings, as Draft takes them.
  base::Environment environment;
  Pipeline pipeline;  ///< Only its name, and those of its sources, count.
  sinks::hook::DryRunLimits limits;
  bool reads_own_topics = true;  ///< Whether `from` may name the topics that Waltide keeps for itself.
  /// Gives the schema registry of the sink's plain topics. A draft's own `registry` is never used, since it may come
  /// from someone who can only read. Empty for the built-in one.
  std::function<base::Result<stream::RegistryAddress>(std::span<const std::string> topics)> find_registry;
  size_t most_body_bytes = SIZE_MAX;  ///< A longer body is cut.
};

/// What the hook would have sent for recent events, as docs/reference/openapi.yaml describes it. It holds no secret. A
/// problem is with the settings only if its error is kUsage.
std::expected<base::Json, DraftProblem> preview_hook(const stream::Client& client, const PreviewQuery& query);

}  // namespace app
