#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace base {

struct Command {
  std::vector<std::string> arguments;    ///< The first is the program, looked up in PATH.
  std::vector<std::string> environment;  ///< NAME=VALUE entries, set on top of this process's.
  std::filesystem::path input;           ///< Standard input. Empty for none.
  std::filesystem::path output;          ///< Standard output is appended here. Empty to discard it.
  std::filesystem::path errors;          ///< Likewise standard error.
  std::string user;                      ///< Run as this user, from the root folder. Empty to stay as we are.
};

/// A child process in a process group of its own. It is killed on destruction, and gets SIGQUIT if the thread that
/// started it ends first, so that nothing outlives a crashed parent.
class Process {
 public:
  static Result<Process> start(const Command& command);

  Process(Process&& other) noexcept : pid_(std::exchange(other.pid_, -1)), status_(other.status_) {}
  ~Process();

  void signal(int number);

  /// The exit code, or 128 plus the signal that ended it. Nothing if it still runs after `timeout`.
  std::optional<int> wait(Millis timeout);

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  explicit Process(pid_t pid) : pid_(pid) {}

  pid_t pid_;
  std::optional<int> status_;
};

struct Finished {
  int status = 0;
  std::string output;
  std::string errors;
};

/// Runs `command` to its end with `input` on its standard input, and collects what it printed.
Result<Finished> run_command(Command command, std::string_view input = {}, Millis timeout = Seconds(120));

}  // namespace base
