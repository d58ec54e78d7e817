#pragma once

#include <string>
#include <vector>

#include "base/text/json.h"

namespace app {

/// The paths at which a pipeline file has a secret in plain text instead of a variable, such as
/// sinks.payment.webhook.secret. `written` is Revision::written.
std::vector<std::string> plaintext_secrets(const base::Json& written);

}  // namespace app
