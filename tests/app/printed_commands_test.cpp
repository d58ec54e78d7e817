#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <regex>
#include <set>

#include "app/cli/cli.h"
#include "app/cli/common/command_flags.h"
#include "app/cli/parser/families.h"
#include "base/files/whole_file.h"
#include "base/tasks/process.h"
#include "base/text/text.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace app {
namespace {

/// Where a message speaks of a command, and does not ask anyone to run it.
constexpr std::array kMentions = {"`waltide run`",
                                  "`waltide serve`",
                                  "`waltide replicate`",
                                  "`waltide resync` asked for it",
                                  "`waltide backfill` asked for it",
                                  "`waltide resync` copies a table again",
                                  "waltide check FILE && waltide run FILE"};

/// Each line of the program that has a string in it, with its file's name.
std::vector<std::pair<std::string, std::string>> lines_with_strings() {
  std::vector<std::pair<std::string, std::string>> lines;
  for (const char* top : {"app", "base", "broker", "connectors", "controller", "rules", "schemas", "sinks", "stream"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(support::source_path(top))) {
      if (entry.path().extension() != ".cpp") continue;
      const std::string source = support::must(base::read_file(entry.path()));
      bool continues = false;
      for (const std::string_view raw : base::split(source, '\n')) {
        const std::string_view line = base::trim(raw);
        if (continues && line.starts_with('"')) {
          std::string& last = lines.back().second;
          last = last.ends_with('"') ? last.substr(0, last.size() - 1).append(line.substr(1)) : last.append(line);
        } else if ((line.contains('"') || line.ends_with("_command(")) && !line.starts_with("//")) {
          lines.emplace_back(entry.path().filename(), line);
        }
        continues = !line.starts_with("//") && (line.ends_with('"') || line.ends_with("_command("));
      }
    }
  }
  return lines;
}

void remove_actions(Command& command) {
  if (command.action) command.action = [] { return base::Result<>(); };
  std::ranges::for_each(command.commands, remove_actions);
}

/// Whether the grammar takes the words that a shell makes of `command`.
bool parses(const std::string& command) {
  const std::string output = support::must(base::run_command({{"sh", "-c", "printf '%s\\n' " + command}})).output;
  std::vector<std::string> words;
  for (const std::string_view word : base::split(base::trim(output), '\n')) words.emplace_back(word);
  std::vector<char*> arguments(words.size());
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  Command root = make_grammar();
  remove_actions(root);
  return run_cli(root, static_cast<int>(arguments.size()), arguments.data()) == 0;
}

class PrintedCommands : public testing::Test {
 protected:
  void TearDown() override { base::set_command_flags({}); }
};

TEST_F(PrintedCommands, EachThatTheProgramMakesIsTakenByTheGrammar) {
  base::set_command_flags(flags_to_reach({.data_dir = "my data", .listen = "127.0.0.1:1", .http = "127.0.0.1:2"}));
  ASSERT_FALSE(parses("waltide resume"));
  const std::regex call(R"re(waltide_command\("([^"]*)")re");
  std::set<std::string> patterns;
  for (const auto& [file, line] : lines_with_strings()) {
    if (!line.contains("waltide_command(")) continue;
    for (std::sregex_iterator found(line.begin(), line.end(), call), end; found != end; ++found)
      patterns.insert((*found)[1]);
  }
  EXPECT_GT(patterns.size(), 10);
  for (const std::string& pattern : patterns) {
    const std::string with_role = std::regex_replace(pattern, std::regex(R"(--role \{\})"), "--role reader");
    EXPECT_TRUE(parses(base::complete_command(std::regex_replace(with_role, std::regex(R"(\{\d*\})"), "1"))))
        << pattern;
  }
}

TEST_F(PrintedCommands, NoMessageSpellsOneOutByItself) {
  std::vector<std::string> names;
  for (const Command& command : make_grammar().commands) names.push_back(command.name);
  const std::regex spelled_out(fmt::format(R"(["` ]waltide ({})\b)", base::join(names, "|")));
  for (auto& [file, line] : lines_with_strings()) {
    if (!line.contains("waltide ")) continue;
    for (const std::string_view mention : kMentions) {
      while (line.contains(mention)) line.erase(line.find(mention), mention.size());
    }
    EXPECT_FALSE(std::regex_search(line, spelled_out)) << file << " should use waltide_command(): " << line;
  }
}

TEST_F(PrintedCommands, TheyQuoteTheirArgumentsAndNameOnlyWhatIsNotAtItsDefault) {
  base::set_command_flags(flags_to_reach({.data_dir = "/var/my data"}));
  EXPECT_EQ(base::waltide_command("backfill {} --table {}", "store.copy", "public.it's $x"),
            R"(waltide backfill store.copy --table 'public.it'\''s $x')");
  EXPECT_EQ(base::waltide_command("topic list"), "waltide topic list");
  EXPECT_EQ(base::waltide_command("drop {}", "a.yaml"), "waltide drop a.yaml --data-dir '/var/my data'");

  base::set_command_flags(
      flags_to_reach({.listen = "10.0.0.1:9092", .http = "10.0.0.1:8470", .tls_cert = "c", .tls_ca = "/ca"}, true));
  EXPECT_EQ(base::waltide_command("status"), "waltide status --server https://10.0.0.1:8470 --tls-ca /ca");
  EXPECT_EQ(base::waltide_command("drop {}", "a.yaml"), "waltide drop a.yaml --brokers 10.0.0.1:9092 --tls-ca /ca");

  base::set_command_flags(flags_to_repeat("node:80", "", {.user = "ann", .password = "secret"}, "/key"));
  EXPECT_EQ(base::waltide_command("user list"), "waltide user list --server node:80 --user ann --password-file /key");
}

}  // namespace
}  // namespace app
