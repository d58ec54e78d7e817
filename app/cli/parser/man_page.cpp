#include "app/cli/parser/man_page.h"

#include "app/runtime/version.h"
#include "base/text/text.h"

namespace app {
namespace {

/// A line of text that roff leaves as it is.
std::string plain(std::string_view text) {
  std::string line = "\\&";
  for (const char letter : text) {
    line += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : letter == '\'' ? "\\(aq" : std::string(1, letter);
  }
  return line + "\n";
}

void describe(std::string& page, const Command& command, const std::string& path) {
  for (const Command& below : command.commands) describe(page, below, path + " " + below.name);
  if (!command.action) return;
  page += fmt::format(".SS {}\n{}.PP\n.EX\n{}.EE\n", path, plain(command.summary + "."),
                      plain("waltide " + command.example));
  for (const Option& option : command.options) {
    const bool takes_value = !option.is_flag() && option.names.starts_with('-');
    const std::string value = option.choices.empty() ? "VALUE" : base::join(option.choices, "|");
    page += ".TP\n.B\n" + plain(takes_value ? option.names + " " + value : option.names);
    page += plain(option.help + (option.variable.empty() ? "." : ". Also from " + option.variable + "."));
  }
}

}  // namespace

std::string man_page(const Command& root) {
  std::string page = fmt::format(
      ".TH WALTIDE 1 \"\" \"Waltide {}\"\n.SH NAME\nwaltide \\- change data capture for PostgreSQL\n"
      ".SH SYNOPSIS\n.B waltide\n.I COMMAND\n.RI [ OPTIONS ]\n.SH DESCRIPTION\n{}.SH COMMANDS\n",
      version(), plain(root.summary));
  describe(page, root, root.name);
  return page +
         ".SH EXIT STATUS\n0 if all is well, 1 on a failure or a problem found, and 2 on bad usage or a bad file.\n"
         ".SH SEE ALSO\nThe manual, in share/doc/waltide beside this page's folder.";
}

}  // namespace app
