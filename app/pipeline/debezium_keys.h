#pragma once

#include "app/pipeline/pipeline.h"
#include "base/config/setting.h"

namespace app {

/// The keys of a source's `debezium:` block that take one of some words, each with those words, the default first. They
/// have the names that Debezium has for them.
const std::vector<std::pair<std::string, base::Setting::Keys>>& debezium_choices();

/// Reads a source's `format` and its `debezium:` block, once its `before` has been read.
base::Result<> read_format(const base::Setting& source, connectors::SourceSpec& spec);

/// Applies what Debezium's format means for the pipeline as a whole, and refuses the sinks that cannot read it.
base::Result<> settle_debezium(const base::Setting& root, Pipeline& pipeline);

const std::string& topic_prefix_of(const Source& source);

}  // namespace app
