#pragma once

#include <string>

#include "base/result.h"

/// `waltide quota ...`
namespace app {

struct QuotaArguments {
  std::string server = "127.0.0.1:8470";
  std::string user;
  std::string produce;
  std::string fetch;
  bool only_produce = false;
  bool only_fetch = false;
  bool json = false;
};

base::Result<> quota_list_command(const QuotaArguments& arguments);
base::Result<> quota_set_command(const QuotaArguments& arguments);
base::Result<> quota_remove_command(const QuotaArguments& arguments);

}  // namespace app
