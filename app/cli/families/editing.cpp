#include "app/cli/common/output.h"
#include "app/cli/parser/completion.h"
#include "app/cli/parser/families.h"
#include "app/cli/parser/man_page.h"
#include "app/demo/examples.h"
#include "base/text/text.h"

namespace app {

void add_editing_commands(Command& root) {
  auto& subject = root.keep<std::string>();
  const auto print_schema = [&]() -> base::Result<> {
    print_line(base::trim(example_file(subject + ".schema.json")));
    return {};
  };
  root.command("schema", "Print the JSON Schema of a pipeline file or of an event",
               "schema pipeline > pipeline.schema.json", print_schema)
      .option("WHAT", &subject, "Which schema")
      .one_of({"pipeline", "event"})
      .required();

  auto& shell = root.keep<std::string>();
  const auto print_script = [&]() -> base::Result<> {
    print_line(completion_script(shell));
    return {};
  };
  root.command("completions", "Print a script with which a shell completes commands and flags",
               "completions bash > /etc/bash_completion.d/waltide", print_script)
      .option("SHELL", &shell, "Which shell")
      .one_of({"bash", "zsh", "fish"})
      .required();

  root.command("man", "Print the man page", "man | man -l -", []() -> base::Result<> {
    print_line(man_page(make_grammar()));
    return {};
  });
}

}  // namespace app
