#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"

/// The command line's grammar as plain data, from which the parser, the help and the shell completions are made.
namespace app {

struct Option {
  /// Where its value goes. A bool makes it a flag without a value.
  using Target = std::variant<bool*, std::string*, std::vector<std::string>*, int32_t*, int64_t*,
                              std::optional<int32_t>*, std::optional<int64_t>*, std::optional<uint64_t>*>;

  Option& required();
  /// It can also come from this variable.
  Option& from_variable(std::string name);
  /// Help shows the value that the target has now.
  Option& with_default();
  /// A list's items may also be joined by commas.
  Option& with_commas();
  Option& one_of(std::vector<std::string> words);
  Option& range(int64_t least, int64_t most = std::numeric_limits<int64_t>::max());
  /// `other` names an option that was added before this one.
  Option& excludes(std::string other);
  Option& when_given(std::function<void()> callback);

  [[nodiscard]] bool is_flag() const { return std::holds_alternative<bool*>(target); }

  std::string names;  ///< As in "--from-start" or "-y,--yes". One without dashes, as in "FILE", is an operand.
  Target target;
  std::string help;
  bool is_required = false;
  bool shows_default = false;
  bool takes_commas = false;
  std::string variable;
  std::vector<std::string> choices;
  std::optional<std::pair<int64_t, int64_t>> limits;
  std::vector<std::string> excluded;
  std::function<void()> on_given;
};

struct Command {
  /// Prints its data to standard output, and leaves its error to the caller.
  using Action = std::function<base::Result<>()>;

  /// Adds a command below this one, with an example of its `usage` as it follows `waltide`. One without an action only
  /// groups others.
  Command& command(std::string word, std::string purpose, std::string usage, Action act = {});
  Option& option(std::string names, Option::Target target, std::string help);

  /// The options that many commands share.
  void json_flag(bool& json) { option("--json", &json, "Print JSON"); }
  void server_option(std::string& server);
  void brokers_option(std::string& brokers);
  /// The options for logging in to a secured node. server_option() and brokers_option() include them.
  void login_options();

  /// Storage for options to be parsed into, which lasts as long as this command.
  template <typename Arguments>
  Arguments& keep() {
    auto made = std::make_shared<Arguments>();
    kept.push_back(made);
    return *made;
  }

  std::string name;
  std::string summary;
  std::string example;
  Action action;
  std::list<Option> options;
  std::list<Command> commands;
  std::vector<std::shared_ptr<void>> kept;
};

}  // namespace app
