#pragma once

#include "app/pipeline/pipeline.h"

namespace app::verify {

/// One database sink or keyed sink, and the sources that it reads. They are from a pipeline file and the sink's name,
/// or from the SOURCE and TARGET of `waltide replicate`, with the flags that it was last started with.
base::Result<Pipeline> pipeline_for(const std::string& file_or_source, const std::string& sink_or_target);

}  // namespace app::verify
