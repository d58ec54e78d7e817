#include "base/text/command_text.h"

#include <algorithm>
#include <cctype>
#include <utility>

namespace base {
namespace {

CommandFlags& command_flags() {
  static CommandFlags flags;
  return flags;
}

std::string_view flags_for(std::string_view command) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, command) > 0;
  };
  if (is_one_of({"topic", "group", "tail"})) return command_flags().for_brokers;
  if (is_one_of({"drop", "check"})) return command_flags().for_log;
  if (is_one_of({"run", "serve", "replicate", "demo", "init", "verify", "cutover", "schema", "completions", "man"}))
    return {};
  return command_flags().for_server;
}

}  // namespace

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-./:,@=").contains(letter);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

void set_command_flags(CommandFlags flags) { command_flags() = std::move(flags); }

std::string complete_command(std::string_view words) {
  return fmt::format("waltide {}{}", words, flags_for(words.substr(0, words.find(' '))));
}

}  // namespace base
