#pragma once

#include <string>

#include "base/text/json.h"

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

/// Prints the changes and warnings in an answer of /v1/apply or /v1/reload.
void print_changes(const base::Json& answer);

}  // namespace app
