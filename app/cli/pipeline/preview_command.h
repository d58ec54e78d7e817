#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "app/cli/pipeline/commands.h"

namespace app {

inline constexpr int64_t kMostEventsToPreview = 100'000;

struct PreviewArguments {
  std::string file;
  std::string sink;
  std::string brokers = kDefaultBrokers;
  std::string since;
  std::optional<int64_t> events;
  int64_t count = 10;
  bool json = false;
};
base::Result<> preview_command(const PreviewArguments& arguments);

}  // namespace app
