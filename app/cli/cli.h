#pragma once

namespace app {

/// Runs the command line. Gives 0 if all went well, 1 on a failure, and 2 on bad usage or a bad file.
int run_cli(int argc, char** argv);

}  // namespace app
