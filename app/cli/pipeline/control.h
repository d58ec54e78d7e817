#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

/// The commands that control a running source or sink, through a node's HTTP API.
namespace app {

struct ControlArguments {
  std::string name;
  std::string server = "127.0.0.1:8470";
  std::vector<std::string> tables;
  std::string where;
  bool wait = false;
  bool json = false;
  bool accept_gap = false;
  std::string since;
  bool dry_run = false;
  std::vector<std::string> ids;      ///< Of gaps, or of dead letters' events. Empty for all.
  std::vector<std::string> letters;  ///< The numbers of dead letters.
  std::string filter;
  bool has_filter = false;
  std::optional<int64_t> below;
  std::optional<int64_t> count;
  int64_t skip = 0;
  int64_t limit = 1000;
};

base::Result<> resync_command(const ControlArguments& arguments);
base::Result<> backfill_command(const ControlArguments& arguments);
base::Result<> pause_command(const ControlArguments& arguments);
base::Result<> resume_command(const ControlArguments& arguments);
base::Result<> gap_list_command(const ControlArguments& arguments);
base::Result<> gap_accept_command(const ControlArguments& arguments);
base::Result<> replay_command(const ControlArguments& arguments);
base::Result<> dead_list_command(const ControlArguments& arguments);
base::Result<> dead_retry_command(const ControlArguments& arguments);
base::Result<> dead_drop_command(const ControlArguments& arguments);

}  // namespace app
