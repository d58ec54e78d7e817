#pragma once

#include "app/pipeline/outline.h"
#include "stream/control_log.h"

/// The pipelines that have been applied to a cluster, as its control topic holds them.
namespace app {

struct AppliedPipeline {
  std::string file;  ///< Its name, for errors and as the pipeline's default name.
  std::string text;  ///< As it was written, so each variable is still a reference.
  Outline outline;   ///< Empty once it has been removed.
  /// Until this Unix time, its sources may take over what another cluster owns.
  int64_t take_over_until_ms = 0;
  int64_t offset = -1;

  [[nodiscard]] base::Json::Member record(const std::string& name) const;
};

/// By name, with those that have been removed.
using PipelineStore = std::map<std::string, AppliedPipeline>;

PipelineStore read_pipeline_store(const stream::ControlLog& control);

/// Fails if one of `components` is a source whose name or topic prefix another pipeline of `others` uses.
base::Result<> check_source_names(const Outline& components, const Outline& others);

/// The components of the pipelines that were applied before `offset`.
Outline applied_before(const PipelineStore& pipeline_store, int64_t offset);

}  // namespace app
