#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace app {

struct AuditArguments {
  std::string server = "127.0.0.1:8470";
  std::vector<std::string> words;
  int64_t limit = 50;
  bool json = false;
};

/// `waltide audit`
base::Result<> audit_command(const AuditArguments& arguments);

}  // namespace app
