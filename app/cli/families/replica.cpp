#include "app/cli/parser/families.h"
#include "app/cli/replica/replica_commands.h"

namespace app {
namespace {

void add_operands(Command& to, auto& arguments) {
  to.option("FILE", &arguments.file, "The pipeline file, or the SOURCE of `replicate`").required();
  to.option("SINK", &arguments.sink, "A sink's name, or the TARGET of `replicate`").required();
  to.option("--timeout", &arguments.timeout, "How long to wait for a sink that makes no progress").with_default();
  to.json_flag(arguments.json);
}

}  // namespace

void add_replica_commands(Command& root) {
  auto& verifying = root.keep<VerifyArguments>();
  Command& verify = root.command("verify", "Compare a database, index or cache with its source, while writes go on",
                                 "verify shop.yaml replica --repair", [&] { return verify_command(verifying); });
  add_operands(verify, verifying);
  verify.option("--repair", &verifying.repair, "Repair the rows that differ");
  verify.option("--table", &verifying.tables, "Only these, such as public.orders,sales.*").with_commas();

  auto& cutting = root.keep<CutoverArguments>();
  Command& cutover = root.command("cutover", "Prepare a database to take its source's place, and list what differs",
                                  "cutover shop.yaml replica", [&] { return cutover_command(cutting); });
  add_operands(cutover, cutting);
  cutover.option("--sql", &cutting.sql, "Print only the SQL that mends a PostgreSQL target's schema");
}

}  // namespace app
