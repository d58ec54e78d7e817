#include "app/cli/cluster/access.h"

#include "app/cli/cluster/audit.h"
#include "app/cli/cluster/quota.h"
#include "app/cli/parser/families.h"

namespace app {
namespace {

void add_user_commands(Command& root) {
  auto& arguments = root.keep<UserArguments>();
  Command& user = root.command("user", "Manage who may log in", "user list");
  user.command("list", "List users", "user list --json", [&] { return user_list_command(arguments); });
  Command& create = user.command("create", "Create a user, and print its password", "user create grafana --role reader",
                                 [&] { return user_create_command(arguments); });
  Command& alter = user.command("alter", "Change a user's role or password", "user alter billing --new-password",
                                [&] { return user_alter_command(arguments); });
  Command& remove = user.command("delete", "Delete a user with its ACLs and quota", "user delete billing",
                                 [&] { return user_delete_command(arguments); });
  for (Command* each : {&create, &alter, &remove}) each->option("NAME", &arguments.name, "The user's name").required();
  for (Command* each : {&create, &alter}) {
    each->option("--role", &arguments.role,
                 "client has only its ACLs, reader may also look over HTTP, admin may do anything")
        .one_of({"client", "reader", "admin"});
    each->option("--new-password-file", &arguments.password_file, "Holds the password that it is to have");
  }
  create.option("--no-password", &arguments.no_password, "It logs in by a certificate").excludes("--new-password-file");
  alter.option("--new-password", &arguments.new_password, "Make one up, and print it").excludes("--new-password-file");
  for (Command& each : user.commands) {
    each.server_option(arguments.server);
    each.json_flag(arguments.json);
  }
}

void add_acl_commands(Command& root) {
  auto& arguments = root.keep<AclArguments>();
  Command& acl = root.command("acl", "Manage what users may do as Kafka clients", "acl list");
  acl.command("list", "List ACLs", "acl list billing", [&] { return acl_list_command(arguments); })
      .option("USER", &arguments.user, "Only those that are about this user");
  Command& add = acl.command("add", "Allow or deny something", "acl add billing read --topic 'shop.*' --group billing",
                             [&] { return acl_edit_command(arguments, "add"); });
  Command& remove = acl.command("remove", "Take back what `acl add` did", "acl remove billing read --group billing",
                                [&] { return acl_edit_command(arguments, "remove"); });
  for (Command* each : {&add, &remove}) {
    each->option("USER", &arguments.user, "The user's name, or * for all").required();
    each->option("OPERATIONS", &arguments.operations, "Such as read,write or all").required().with_commas();
    each->option("--topic", &arguments.topics, "A topic, or a prefix and *; may be repeated");
    each->option("--group", &arguments.groups, "A group, or a prefix and *; may be repeated");
    each->option("--transactional-id", &arguments.transactional_ids,
                 "A producer's transactional.id, or a prefix and *; may be repeated");
    each->option("--cluster", &arguments.cluster, "The cluster as a whole");
    each->option("--host", &arguments.host, "Only from this IP address");
    each->option("--deny", &arguments.deny, "Forbid it, whatever other ACLs allow");
  }
  for (Command& each : acl.commands) {
    each.server_option(arguments.server);
    each.json_flag(arguments.json);
  }
}

void add_quota_commands(Command& root) {
  auto& arguments = root.keep<QuotaArguments>();
  Command& quota = root.command("quota", "Limit how fast users may write and read", "quota list");
  quota.command("list", "List quotas", "quota list --json", [&] { return quota_list_command(arguments); });
  Command& set = quota.command("set", "Set a user's quota", "quota set billing --produce 5MB --fetch 20MB",
                               [&] { return quota_set_command(arguments); });
  Command& remove = quota.command("remove", "Remove a user's quota", "quota remove billing --fetch",
                                  [&] { return quota_remove_command(arguments); });
  for (Command* each : {&set, &remove})
    each->option("USER", &arguments.user, "The user's name, or * for the default").required();
  set.option("--produce", &arguments.produce, "What it may write to each broker in a second, or unlimited");
  set.option("--fetch", &arguments.fetch, "What it may read from each broker in a second, or unlimited");
  remove.option("--produce", &arguments.only_produce, "Only the limit on writing");
  remove.option("--fetch", &arguments.only_fetch, "Only the limit on reading");
  for (Command& each : quota.commands) {
    each.server_option(arguments.server);
    each.json_flag(arguments.json);
  }
}

void add_audit_command(Command& root) {
  auto& arguments = root.keep<AuditArguments>();
  Command& audit = root.command("audit", "Show who changed what, newest first", "audit user:ann payment",
                                [&] { return audit_command(arguments); });
  audit.option("WORD", &arguments.words,
               "Only entries that have it. After user:, host:, node:, action:, subject: or outcome: it must be that "
               "whole value");
  audit.option("--limit", &arguments.limit, "The most entries to show").range(1).with_default();
  audit.server_option(arguments.server);
  audit.json_flag(arguments.json);
}

}  // namespace

void add_access_commands(Command& root) {
  add_user_commands(root);
  add_acl_commands(root);
  add_quota_commands(root);
  add_audit_command(root);
}

}  // namespace app
