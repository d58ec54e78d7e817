#pragma once

namespace app {

struct Command;

/// Runs the command line. Gives 0 if all went well, 1 on a failure, and 2 on bad usage or a bad file.
int run_cli(int argc, char** argv);
/// The same under another grammar.
int run_cli(const Command& root, int argc, char** argv);

}  // namespace app
