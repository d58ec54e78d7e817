#include "app/cli/cli.h"

#include <CLI/CLI.hpp>

#include <csignal>

#include "app/cli/parser/completion.h"
#include "app/cli/parser/families.h"
#include "app/runtime/version.h"
#include "base/logging/json_log.h"
#include "base/logging/log.h"
#include "base/text/spelling.h"
#include "base/text/text.h"

namespace app {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

CLI::Validator whole_number(int64_t least, int64_t most) {
  const std::string range = most == std::numeric_limits<int64_t>::max() ? fmt::format("from {} up", least)
                                                                        : fmt::format("from {} to {}", least, most);
  const auto check = [=](const std::string& text) {
    const std::optional<int64_t> number = base::parse_number<int64_t>(text);
    return number && *number >= least && *number <= most ? "" : fmt::format("'{}' is no number {}", text, range);
  };
  return {check, ""};
}

void declare(CLI::App& parser, const Option& option) {
  const auto add = [&]<typename T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      return parser.add_flag(option.names, *target, option.help);
    } else {
      return parser.add_option(option.names, *target, option.help);
    }
  };
  CLI::Option& added = *std::visit(add, option.target);
  // Otherwise a list would swallow the operands that follow it.
  if (!added.get_positional()) added.allow_extra_args(false);
  if (option.is_required) added.required();
  if (option.shows_default) added.capture_default_str();
  if (option.takes_commas) added.delimiter(',');
  if (!option.variable.empty()) added.envname(option.variable);
  if (!option.choices.empty()) added.check(CLI::IsMember(option.choices));
  if (option.limits) added.check(whole_number(option.limits->first, option.limits->second));
  for (const std::string& other : option.excluded) added.excludes(other);
  if (option.on_given) added.each([&option](const std::string&) { option.on_given(); });
}

/// Parsing sets `chosen` to the command that is to run. `words` are those after the command's own name.
void declare(CLI::App& parser, const Command& command, std::span<char* const> words, const Command*& chosen) {
  parser.footer("Example: waltide " + command.example);
  for (const Option& option : command.options) declare(parser, option);
  for (const Command& below : command.commands) {
    CLI::App& added = *parser.add_subcommand(below.name, below.summary);
    added.require_subcommand(below.action ? 0 : 1);
    // The parser library would read the environment variables of every command. They would then override the flags of
    // another command that stores into the same place.
    if (!words.empty() && below.name == words.front()) declare(added, below, words.subspan(1), chosen);
  }
  if (command.action) parser.callback([&] { chosen = &command; });
}

int report(const base::Error& error) {
  std::fflush(stdout);
  if (base::logs_are_json()) {
    base::log_error("{}", error.text());
  } else {
    fmt::print(stderr, "waltide: {}\n{}", error.message, error.fix.empty() ? "" : "  Fix: " + error.fix + "\n");
  }
  return error.kind == base::ErrorKind::kUsage ? kBadUsage : kFailed;
}

}  // namespace

int run_cli(int argc, char** argv) { return run_cli(make_grammar(), argc, argv); }

int run_cli(const Command& root, int argc, char** argv) {
  // A peer that hangs up shows as a failed write.
  std::signal(SIGPIPE, SIG_IGN);
  if (argc > 1 && argv[1] == kCompleteFlag) {
    const std::vector<std::string> words(argv + 2, argv + argc);
    for (const std::string& word : completions_for(root, words)) fmt::print("{}\n", word);
    return 0;
  }

  CLI::App parser(root.summary, root.name);
  parser.set_version_flag("--version", fmt::format("waltide {}", version()));
  parser.require_subcommand(0, 1);
  const Command* chosen = nullptr;
  declare(parser, root, std::span(argv, argc).subspan(1), chosen);
  std::vector<std::string> names;
  for (const Command& command : root.commands) names.push_back(command.name);
  if (argc > 1 && argv[1][0] != '-' && std::ranges::count(names, argv[1]) == 0) {
    return report(base::bad_usage("there is no command '{}'", argv[1])
                      .fix("{}", base::near_miss(argv[1], names) ? base::spelling_advice(argv[1], names)
                                                                 : "`waltide --help` lists the commands")
                      .error());
  }
  try {
    parser.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return parser.exit(error);
    return report(base::bad_usage("{}", error.what()).fix("see --help").error());
  }
  if (chosen == nullptr) {
    fmt::print(stderr, "{}", parser.help());
    return kBadUsage;
  }
  const base::Result<> outcome = chosen->action();
  return outcome ? 0 : report(outcome.error());
}

}  // namespace app
