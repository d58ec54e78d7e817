#pragma once

#include "app/pipeline/pipeline.h"
#include "base/config/setting.h"

namespace app {

/// Reads a pipeline from the text of `file`, and checks all that needs no database. Its errors are kUsage.
/// With `left_out`, it does without the sinks that it cannot read, where that changes nothing for the rest.
base::Result<Pipeline> parse_pipeline(const std::string& text, const std::string& file,
                                      const base::Environment& environment, base::LeftOut* left_out = nullptr);

/// The same from disk, with this process's environment.
base::Result<Pipeline> load_pipeline(const std::string& file);

}  // namespace app
