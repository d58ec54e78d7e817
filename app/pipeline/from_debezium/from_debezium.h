#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace app {

struct Translation {
  std::string pipeline_file;
  /// A line for each setting that the file does not carry out. None holds a setting's value.
  std::vector<std::string> remarks;
};

/// Translates the JSON that Kafka Connect takes or gives for a Debezium connector, with or without the "config" around
/// its settings. The file takes over the connector's slot and topics, and holds no password. It fails if the
/// connector writes other records than Waltide would.
base::Result<Translation> translate_connector(std::string_view json);

}  // namespace app
