#pragma once

#include "app/checks/checks.h"

namespace app {

/// Whether an outside schema registry answers, and takes the login. It registers nothing. Nothing for the built-in one,
/// which is there whenever the log is. `subject` is that of the finding, and `topic` one that it would use.
std::optional<Finding> check_registry(const stream::RegistryAddress& address, const std::string& subject,
                                      const std::string& topic);

}  // namespace app
