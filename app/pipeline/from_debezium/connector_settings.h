#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text/json.h"

namespace app {

/// A value in YAML that Waltide reads back as `text`, but for the variables that Connect would take from its
/// environment, which stay variables.
std::string yaml_value(std::string_view text);

/// A connector's settings as they are translated one by one, and what there is to say about them.
struct ConnectorSettings {
  explicit ConnectorSettings(const base::Json& config);

  /// Nothing if it is missing or empty.
  std::optional<std::string> take(const std::string& key);
  void remark(std::string_view key, std::string_view text);
  /// A variable in the place of something that the pipeline must not run without.
  std::string stand_in(const std::string& key, std::string_view why);

  std::map<std::string, std::string> left;  ///< Those that have not been dealt with.
  std::vector<std::string> remarks;
  std::vector<std::string> incompatible;  ///< What gives the connector other records than Waltide can write.
};

}  // namespace app
