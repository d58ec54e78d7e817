#include "app/cli/parser/grammar.h"

#include <algorithm>
#include <cstdlib>

#include "app/cli/common/command_flags.h"
#include "app/cli/parser/families.h"
#include "app/node/credentials.h"

namespace app {
namespace {

/// Empty if the command has no such option.
std::string text_of(const Command& command, std::string_view name) {
  const auto option = std::ranges::find(command.options, name, &Option::names);
  return option == command.options.end() ? "" : *std::get<std::string*>(option->target);
}

}  // namespace

Option& Option::required() {
  is_required = true;
  return *this;
}

Option& Option::from_variable(std::string name) {
  variable = std::move(name);
  return *this;
}

Option& Option::with_default() {
  shows_default = true;
  return *this;
}

Option& Option::with_commas() {
  takes_commas = true;
  return *this;
}

Option& Option::one_of(std::vector<std::string> words) {
  choices = std::move(words);
  return *this;
}

Option& Option::range(int64_t least, int64_t most) {
  limits = {least, most};
  return *this;
}

Option& Option::excludes(std::string other) {
  excluded.push_back(std::move(other));
  return *this;
}

Option& Option::when_given(std::function<void()> callback) {
  on_given = std::move(callback);
  return *this;
}

Command& Command::command(std::string word, std::string purpose, std::string usage, Action act) {
  return commands.emplace_back(std::move(word), std::move(purpose), std::move(usage), std::move(act));
}

Option& Command::option(std::string names, Option::Target target, std::string help) {
  return options.emplace_back(std::move(names), target, std::move(help));
}

void Command::server_option(std::string& server) {
  option("--server", &server, "Any node's HTTP address").from_variable("WALTIDE_SERVER").with_default();
  login_options();
}

void Command::brokers_option(std::string& brokers) {
  option("--brokers", &brokers, "The cluster, as HOST:PORT,...").from_variable("WALTIDE_BROKERS").with_default();
  login_options();
}

void Command::login_options() {
  if (std::ranges::count(options, "--user", &Option::names) > 0) return;
  auto& login = keep<Login>();
  auto& password_file = keep<std::string>();
  option("--user", &login.user, "Who to log in as").from_variable("WALTIDE_USER").with_default();
  option("--password-file", &password_file, "Holds the password, unless WALTIDE_PASSWORD does")
      .from_variable("WALTIDE_PASSWORD_FILE");
  option("--tls-ca", &login.ca, "Who signed the nodes' certificates").from_variable("WALTIDE_TLS_CA");
  option("--tls-cert", &login.cert, "A client certificate").from_variable("WALTIDE_TLS_CERT");
  option("--tls-key", &login.key, "Its key").from_variable("WALTIDE_TLS_KEY");
  action = [this, &login, &password_file, act = std::move(action)]() -> base::Result<> {
    if (login.cert.empty() != login.key.empty()) return base::bad_usage("--tls-cert and --tls-key go together");
    if (!password_file.empty()) {
      WT_ASSIGN(login.password, read_secret("--password-file", password_file));
    } else if (const char* password = std::getenv("WALTIDE_PASSWORD")) {
      login.password = password;
    }
    set_command_login(login);
    base::set_command_flags(
        flags_to_repeat(text_of(*this, "--server"), text_of(*this, "--brokers"), login, password_file));
    return act();
  };
}

Command make_grammar() {
  Command root{"waltide",
               "Waltide captures PostgreSQL's changes and delivers them to databases, webhooks, Slack and email.",
               "run shop.yaml"};
  for (const auto add_family : kFamilies) add_family(root);
  return root;
}

}  // namespace app
