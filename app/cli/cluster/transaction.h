#pragma once

#include <optional>
#include <string>

#include "base/result.h"

/// `waltide transaction ...`
namespace app {

struct TransactionArguments {
  std::string server = "127.0.0.1:8470";
  std::string id;
  std::optional<uint64_t> producer_id;
  std::string topic;
  bool yes = false;
  bool json = false;
};

base::Result<> transaction_list_command(const TransactionArguments& arguments);
base::Result<> transaction_abort_command(const TransactionArguments& arguments);

}  // namespace app
