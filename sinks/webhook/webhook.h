#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sinks/hook/render/target.h"

namespace sinks::webhook {

/// Sends each event or batch, or a JSON body made from it, with the headers of Standard Webhooks. The method, the URL
/// and the headers' values are templates.
struct WebhookTarget {
  std::string url;
  std::vector<std::string> secrets;  ///< Each signs every request, so there are two while one replaces another.
  std::map<std::string, std::string> headers;
  std::string method = "POST";
  std::optional<rules::Template> body;  ///< By default, the event.

  /// Called body, url, method, or header and a name. Any but the body is left out if it has no placeholders.
  base::Result<hook::Templates> templates() const;
  base::Result<std::unique_ptr<hook::Target>> make_target(const HookOptions& options) const;
};

}  // namespace sinks::webhook
