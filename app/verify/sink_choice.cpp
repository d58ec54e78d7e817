#include "app/verify/sink_choice.h"

#include <algorithm>
#include <filesystem>

#include "app/pipeline/pipeline_file.h"
#include "base/text/spelling.h"
#include "sinks/database/kind/kind.h"
#include "sinks/database/state/state_tables.h"
#include "sinks/keyed/kind/kind.h"

namespace app::verify {
namespace {

using base::Result;
using sinks::database::DatabaseConfig;

Result<Pipeline> running_replication(const std::string& source_url, const std::string& target_url) {
  WT_ASSIGN(const Pipeline plain, replication_pipeline(source_url, target_url, {}));
  const Sink& sink = plain.sinks.front();
  WT_ASSIGN(const auto target, DatabaseConfig::of(sink)->open_target({}));
  const sinks::database::Writer writer{sink.spec, DatabaseConfig::of(sink)->options(), plain.sources.front().spec.name};
  sinks::database::StateTables state_tables(*target, writer);
  WT_ASSIGN(const bool has_state, state_tables.exist());
  WT_ASSIGN(const base::Json settings, has_state ? state_tables.command_settings() : base::Json());
  return replication_pipeline(source_url, target_url, ReplicateFlags::from_json(settings));
}

}  // namespace

Result<Pipeline> pipeline_for(const std::string& file_or_source, const std::string& sink_or_target) {
  std::error_code ignored;
  if (!std::filesystem::exists(file_or_source, ignored) &&
      (file_or_source.contains("://") || file_or_source.contains('=')))
    return running_replication(file_or_source, sink_or_target);
  WT_ASSIGN(Pipeline pipeline, load_pipeline(file_or_source));
  std::erase_if(pipeline.sinks, [](const Sink& sink) {
    return DatabaseConfig::of(sink) == nullptr && sinks::keyed::KeyedConfig::of(sink) == nullptr;
  });
  if (pipeline.sinks.empty())
    return base::bad_usage("pipeline {} has no database, search or cache sink", pipeline.name);
  std::vector<std::string> names(pipeline.sinks.size());
  std::ranges::transform(pipeline.sinks, names.begin(), [](const Sink& sink) { return sink.spec.name; });
  std::erase_if(pipeline.sinks, [&](const Sink& sink) { return sink.spec.name != sink_or_target; });
  if (pipeline.sinks.empty()) {
    return base::bad_usage("there is no database, search or cache sink '{}'", sink_or_target)
        .fix("{}", base::spelling_advice(sink_or_target, names));
  }
  const std::vector<std::string> sources = pipeline.sinks.front().spec.sources();
  std::erase_if(pipeline.sources,
                [&](const Source& source) { return std::ranges::count(sources, source.spec.name) == 0; });
  return pipeline;
}

}  // namespace app::verify
