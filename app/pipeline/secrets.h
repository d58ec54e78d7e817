#pragma once

#include <string>
#include <vector>

#include "base/text/json.h"

namespace app {

/// Where a file spells out a secret that could be a variable, as in sinks.payment.webhook.secret. `written` is as in a
/// Revision.
std::vector<std::string> plaintext_secrets(const base::Json& written);

}  // namespace app
