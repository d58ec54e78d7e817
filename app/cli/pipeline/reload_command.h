#pragma once

#include <string>

#include "base/result.h"

namespace app {

struct ReloadArguments {
  std::string server = "127.0.0.1:8470";
  bool json = false;
};

base::Result<> reload_command(const ReloadArguments& arguments);

}  // namespace app
