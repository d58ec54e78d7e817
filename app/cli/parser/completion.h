#pragma once

#include <span>

#include "app/cli/parser/grammar.h"

namespace app {

/// The first argument with which a shell's script asks the program for completions.
inline constexpr std::string_view kCompleteFlag = "--complete";

/// The completions of the last of `words`, which follow the program's name. Empty where a file name is expected.
std::vector<std::string> completions_for(const Command& root, std::span<const std::string> words);

/// `shell` is bash, zsh or fish.
std::string_view completion_script(std::string_view shell);

}  // namespace app
