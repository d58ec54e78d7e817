#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

/// The commands that messages suggest, written so that they work as pasted into a shell.
namespace base {

/// `word`, quoted for a shell if necessary.
std::string shell_word(std::string_view word);

/// The flags with which a command reaches what this process runs or talks to. Each is empty or starts with a space.
struct CommandFlags {
  std::string for_server;   ///< For a command that calls the HTTP API.
  std::string for_brokers;  ///< For one that is a Kafka client.
  std::string for_log;      ///< For `drop` and `check`, which name the log by its folder or its brokers.
};

/// Call it before any other thread may make a message.
void set_command_flags(CommandFlags flags);

/// "waltide ", `words` as they are, and the flags that this command needs.
std::string complete_command(std::string_view words);

template <typename>
using QuotedWord = std::string;

/// As in `waltide_command("resume {} --accept-gap", id)`. It quotes each argument. Name a source or sink as
/// PIPELINE.NAME, since several pipelines may have one of that name.
template <typename... Args>
std::string waltide_command(fmt::format_string<QuotedWord<Args>...> pattern, const Args&... args) {
  return complete_command(fmt::format(pattern, shell_word(fmt::to_string(args))...));
}

}  // namespace base
