#pragma once

#include "app/node/credentials.h"
#include "app/node/host_options.h"
#include "base/text/command_text.h"

/// Works out the flags for the commands that this process's messages suggest. Those at their defaults are left out.
namespace app {

/// For a process that runs a node or a pipeline. A pipeline of `serve` belongs to the cluster, and any other to the
/// data folder, which can be named after the process has ended.
base::CommandFlags flags_to_reach(const HostOptions& host, bool is_serving = false);

/// For a command that was given this --server or --brokers, either of which may be empty, and this login.
base::CommandFlags flags_to_repeat(const std::string& server, const std::string& brokers, const Login& login,
                                   const std::string& password_file);

}  // namespace app
