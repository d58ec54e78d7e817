#pragma once

#include "app/pipeline/pipeline.h"
#include "base/config/setting.h"

/// A source's `format`, and the block with that format's settings.
namespace app {

/// The keys of the formats' blocks.
base::Setting::Keys format_block_keys();

/// Call it once the source's `before` has been read.
base::Result<> read_format(const base::Setting& source, connectors::SourceSpec& spec);

/// Applies what the sources' formats mean for the pipeline as a whole, and refuses a sink that cannot read one.
base::Result<> apply_formats(const base::Setting& root, Pipeline& pipeline);

}  // namespace app
