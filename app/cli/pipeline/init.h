#pragma once

#include <string>

#include "base/result.h"

namespace app {

struct InitArguments {
  std::string source;
  std::string name;  ///< Of the pipeline. Empty to leave it to the file's name.
  bool json = false;
};

base::Result<> init_command(const InitArguments& arguments);

}  // namespace app
