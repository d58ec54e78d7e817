#pragma once

#include "app/pipeline/pipeline.h"
#include "base/config/setting.h"

namespace app {

/// Parses the text of `file`, and makes every check that needs no database. Its errors are kUsage. With `left_out`, a
/// sink that cannot be parsed is recorded there and skipped, provided that this does not affect the rest of the
/// pipeline.
base::Result<Pipeline> parse_pipeline(const std::string& text, const std::string& file,
                                      const base::Environment& environment, base::LeftOut* left_out = nullptr);

/// The same from disk, with this process's environment.
base::Result<Pipeline> load_pipeline(const std::string& file);

}  // namespace app
