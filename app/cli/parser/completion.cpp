#include "app/cli/parser/completion.h"

#include <algorithm>

#include "base/text/text.h"

namespace app {
namespace {

constexpr std::string_view kBash = R"sh(_waltide() {
  mapfile -t COMPREPLY < <(waltide --complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _waltide waltide)sh";

constexpr std::string_view kZsh = R"sh(#compdef waltide
_waltide() {
  local -a found=(${(f)"$(waltide --complete "${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _waltide ]]; then _waltide "$@"; else compdef _waltide waltide; fi)sh";

constexpr std::string_view kFish = R"sh(function __waltide_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l found (waltide --complete $words[2..] "$last")
    if set -q found[1]; printf '%s\n' $found; else; __fish_complete_path "$last"; end
end
complete -c waltide -f -a '(__waltide_complete)')sh";

const Option* find_option(const Command& command, std::string_view word) {
  for (const Option& option : command.options) {
    if (word.starts_with('-') && std::ranges::count(base::split(option.names, ','), word) > 0) return &option;
  }
  return nullptr;
}

}  // namespace

std::vector<std::string> completions_for(const Command& root, std::span<const std::string> words) {
  if (words.empty()) return {};
  const Command* command = &root;
  const Option* awaiting = nullptr;
  for (const std::string& word : words.first(words.size() - 1)) {
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    const auto below = std::ranges::find(command->commands, word, &Command::name);
    if (below != command->commands.end()) command = &*below;
    if (const Option* option = find_option(*command, word); option != nullptr && !option->is_flag()) awaiting = option;
  }
  const std::string& last = words.back();
  std::vector<std::string> all;
  if (awaiting != nullptr) {
    all = awaiting->choices;
  } else if (last.starts_with('-')) {
    all = {"--help"};
    if (command == &root) all.emplace_back("--version");
    for (const Option& option : command->options) {
      for (const std::string_view name : base::split(option.names, ',')) {
        if (name.starts_with("--")) all.emplace_back(name);
      }
    }
  } else {
    for (const Command& below : command->commands) all.push_back(below.name);
    for (const Option& option : command->options) {
      if (!option.names.contains('-')) all.insert(all.end(), option.choices.begin(), option.choices.end());
    }
  }
  std::erase_if(all, [&](const std::string& candidate) { return !candidate.starts_with(last); });
  std::ranges::sort(all);
  return all;
}

std::string_view completion_script(std::string_view shell) {
  return shell == "zsh" ? kZsh : shell == "fish" ? kFish : kBash;
}

}  // namespace app
