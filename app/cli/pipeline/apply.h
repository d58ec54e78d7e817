#pragma once

#include <string>

#include "base/result.h"

namespace app {

struct ApplyArguments {
  std::string file;
  std::string server = "127.0.0.1:8470";
  bool dry_run = false;
  bool yes = false;
  bool remove = false;
  bool offline = false;
  bool store_secrets = false;
  bool take_over = false;
  bool json = false;
};

base::Result<> apply_command(const ApplyArguments& arguments);

}  // namespace app
