#include "app/cli/cluster/topic_commands.h"
#include "app/cli/cluster/transaction.h"
#include "app/cli/parser/families.h"

namespace app {
namespace {

constexpr const char* kForceHelp = "Even if it belongs to a pipeline";

void add_produce_options(Command& command, ProduceArguments& produce) {
  command.option("--key", &produce.key, "The key of every record");
  command.option("--key-separator", &produce.key_separator, "Each line has a key before this. No value is a tombstone")
      .excludes("--key");
  command.option("--header", &produce.headers, "A header for every record, as KEY=VALUE; may be repeated");
  command.option("--partition", &produce.partition, "This one, whatever the key").range(0, INT32_MAX);
}

void add_consume_options(Command& command, ConsumeArguments& consume) {
  command.option("--from-start", &consume.from_start, "Begin with the oldest record");
  command.option("--since", &consume.since, "Begin this long ago, or at this time").excludes("--from-start");
  command.option("--offset", &consume.offset, "Begin at this offset of one partition, such as 1000 or 0:1000")
      .excludes("--from-start")
      .excludes("--since");
  command.option("--partition", &consume.partition, "Only this one").range(0, INT32_MAX);
  command.option("--group", &consume.group, "Read as a member of this group, from its offsets, and commit")
      .excludes("--since")
      .excludes("--offset")
      .excludes("--partition");
  command.option("--count", &consume.count, "Stop after this many").range(0);
  command.option("--to-end", &consume.to_end,
                 "Stop at the end, and begin with the oldest record unless told otherwise");
  command.option("--key-separator", &consume.key_separator, "Print each record's key, and this, before its value");
}

void add_group_commands(Command& root) {
  auto& arguments = root.keep<GroupArguments>();
  Command& group = root.command("group", "Manage consumer groups, here or on Kafka", "group describe reports");
  group.command("list", "List groups and their lag", "group list --json",
                [&] { return group_list_command(arguments); });
  Command& describe = group.command("describe", "Show a group's members, and its lag in each partition",
                                    "group describe reports", [&] { return group_describe_command(arguments); });
  Command& seek =
      group.command("seek", "Move the offsets of a group that has no members",
                    "group seek reports --topic carts --to 1h", [&] { return group_seek_command(arguments); });
  Command& remove = group.command("delete", "Delete a group that has no members, with its offsets",
                                  "group delete reports", [&] { return group_delete_command(arguments); });
  for (Command* each : {&describe, &seek, &remove})
    each->option("NAME", &arguments.name, "The group's name").required();
  seek.option("--to", &arguments.to, "start, end, an offset, this long ago, or this time").required();
  seek.option("--topic", &arguments.topics, "Only this one; may be repeated. By default those that it has read");
  seek.option("--partition", &arguments.partition, "Only this one").range(0, INT32_MAX);
  seek.option("--dry-run", &arguments.dry_run, "Only show where they would go");
  for (Command* each : {&seek, &remove}) each->option("--force", &arguments.force, kForceHelp);
  for (Command& each : group.commands) {
    each.brokers_option(arguments.brokers);
    each.json_flag(arguments.json);
  }
}

void add_transaction_commands(Command& root) {
  auto& arguments = root.keep<TransactionArguments>();
  Command& transaction =
      root.command("transaction", "Show and abort Kafka producers' transactions", "transaction list");
  transaction
      .command("list", "List open transactions, the oldest first", "transaction list --topic carts",
               [&] { return transaction_list_command(arguments); })
      .option("--topic", &arguments.topic, "Only those that include this topic");
  Command& abort =
      transaction.command("abort", "Abort an open transaction, and fence its producer", "transaction abort billing-0",
                          [&] { return transaction_abort_command(arguments); });
  abort.option("ID", &arguments.id, "Its transactional id");
  abort.option("--producer-id", &arguments.producer_id, "For a hanging transaction, which has no id").range(0);
  abort.option("--yes", &arguments.yes, "Do not ask");
  for (Command& each : transaction.commands) {
    each.server_option(arguments.server);
    each.json_flag(arguments.json);
  }
}

}  // namespace

void add_topic_commands(Command& root) {
  auto& arguments = root.keep<TopicOptions>();
  auto& produce = root.keep<ProduceArguments>();
  auto& consume = root.keep<ConsumeArguments>();
  Command& topic = root.command("topic", "Manage, write and read topics, here or on Kafka", "topic describe carts");
  topic.command("list", "List topics", "topic list --json", [&] { return topic_list_command(arguments); })
      .option("--all", &arguments.all, "Include internal topics, whose names start with an underscore");
  const auto add = [&](const char* name, const char* summary, const char* example, Command::Action action) -> Command& {
    Command& added = topic.command(name, summary, example, std::move(action));
    added.option("NAME", &arguments.name, "The topic's name").required();
    return added;
  };

  Command& create = add("create", "Create a topic", "topic create carts --partitions 6 --config retention.ms=86400000",
                        [&] { return topic_create_command(arguments); });
  create.option("--partitions", &arguments.partitions, "How many partitions").range(1, INT32_MAX);
  create.option("--replicas", &arguments.replicas, "How many copies of each").range(1, INT16_MAX);
  add("describe", "Show a topic's partitions, offsets and settings", "topic describe carts",
      [&] { return topic_describe_command(arguments); });
  Command& alter = add("alter", "Change a topic's settings, or add partitions",
                       "topic alter carts --config cleanup.policy=compact --unset retention.ms",
                       [&] { return topic_alter_command(arguments); });
  alter.option("--partitions", &arguments.partitions, "How many it is to have").range(1, INT32_MAX);
  for (Command* each : {&create, &alter}) {
    each->option("--config", &arguments.config, "A setting as KEY=VALUE; may be repeated");
  }
  alter.option("--unset", &arguments.unset, "A setting that goes back to its default; may be repeated");
  Command& remove = add("delete", "Delete a topic and its records", "topic delete carts",
                        [&] { return topic_delete_command(arguments); });
  remove.option("--yes", &arguments.yes, "Do not ask");
  Command& write = add("produce", "Write each line of standard input as a record",
                       "topic produce carts --key-separator : < carts.txt",
                       [&] { return topic_produce_command(arguments, produce); });
  add_produce_options(write, produce);
  add_consume_options(add("consume", "Print a topic's records, a line each", "topic consume carts --to-end --json",
                          [&] { return topic_consume_command(arguments, consume); }),
                      consume);

  for (Command* each : {&alter, &remove, &write}) each->option("--force", &arguments.force, kForceHelp);
  for (Command& each : topic.commands) {
    each.brokers_option(arguments.brokers);
    each.json_flag(arguments.json);
  }
  add_group_commands(root);
  add_transaction_commands(root);
}

}  // namespace app
