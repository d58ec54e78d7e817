#pragma once

#include <string>
#include <vector>

#include "base/result.h"

/// The commands that work on a sink's target.
namespace app {

struct VerifyArguments {
  std::string file;
  std::string sink;
  std::vector<std::string> tables;
  std::string timeout = "30s";
  bool repair = false;
  bool json = false;
};
base::Result<> verify_command(const VerifyArguments& arguments);

struct CutoverArguments {
  std::string file;
  std::string sink;
  std::string timeout = "10m";
  bool sql = false;
  bool json = false;
};
base::Result<> cutover_command(const CutoverArguments& arguments);

}  // namespace app
