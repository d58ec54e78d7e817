#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/node/host_options.h"
#include "base/result.h"

/// One function for each command. Each prints its data to standard output, and leaves its error to the caller.
namespace app {

inline constexpr const char* kDefaultBrokers = "127.0.0.1:9092";

struct RunArguments {
  HostOptions host;
  std::string file;
  std::vector<std::string> only;
  bool take_over = false;
};
base::Result<> run_command(const RunArguments& arguments);

struct ReplicateArguments {
  RunArguments run;  ///< Without a file.
  std::string source;
  std::string target;
  std::vector<std::string> tables;
  std::string existing = "refuse";
  std::string schema = "tables";
  std::string publication;  ///< Empty for the default name, as is the next.
  std::string slot;
};
base::Result<> replicate_command(const ReplicateArguments& arguments);

base::Result<> serve_command(HostOptions options);

struct CheckArguments {
  HostOptions host;  ///< Says which disk the pipeline would fill.
  std::string file;
  bool offline = false;
  bool fix = false;
  bool json = false;
};
base::Result<> check_command(const CheckArguments& arguments);

struct StatusArguments {
  std::string name;  ///< Empty for all.
  std::string server = "http://127.0.0.1:8470";
  bool watch = false;
  bool json = false;
};
base::Result<> status_command(const StatusArguments& arguments);

struct TailArguments {
  std::string name;
  std::string brokers = kDefaultBrokers;
  bool from_start = false;
  std::string since;
  std::string where;
  std::optional<uint64_t> count;
  bool json = false;
  bool diff = false;
  std::string registry;  ///< Its URL. Empty for the built-in one.
  std::string registry_ca;
};
base::Result<> tail_command(const TailArguments& arguments);

struct DropArguments {
  std::string file_or_url;
  std::string target;
  std::string slot;
  std::string data_dir;
  std::string brokers;
  bool yes = false;
  bool take_over = false;
  bool json = false;
};
base::Result<> drop_command(const DropArguments& arguments);

base::Result<> demo_command(int seconds);

}  // namespace app
