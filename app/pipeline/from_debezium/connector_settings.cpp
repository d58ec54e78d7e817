#include "app/pipeline/from_debezium/connector_settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"

namespace app {

using base::Json;

std::string yaml_value(std::string_view text) {
  constexpr std::string_view kVariable = "${env:";
  std::string plain;
  while (!text.empty()) {
    const bool is_variable = text.starts_with(kVariable);
    plain += is_variable ? "${" : text.starts_with("${") ? "$$" : text.substr(0, 1);
    text.remove_prefix(is_variable ? kVariable.size() : 1);
  }
  return Json(plain).dump();
}

ConnectorSettings::ConnectorSettings(const Json& config) {
  for (const std::string& key : config.keys()) left[key] = base::trim(config[key].text());
}

std::optional<std::string> ConnectorSettings::take(const std::string& key) {
  auto entry = left.extract(key);
  return entry && !entry.mapped().empty() ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

void ConnectorSettings::remark(std::string_view key, std::string_view text) {
  // The name of a hashing mask ends in its salt.
  const std::string name = Json(key.substr(0, key.find(".with.salt."))).dump();
  remarks.push_back(fmt::format("{}: {}", name.substr(1, name.size() - 2), text));
}

std::string ConnectorSettings::stand_in(const std::string& key, std::string_view why) {
  std::string variable = key.substr(0, key.find(".with."));
  std::ranges::transform(variable, variable.begin(), [](unsigned char letter) {
    return static_cast<char>(std::isalnum(letter) != 0 ? std::toupper(letter) : '_');
  });
  remark(key, fmt::format("not translated: {}. Replace ${{{}}} in the file", why, variable));
  return fmt::format("${{env:{}}}", variable);
}

}  // namespace app
