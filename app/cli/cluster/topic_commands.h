#pragma once

#include "app/cli/pipeline/commands.h"

/// The commands that work on any cluster that speaks Kafka's protocol.
namespace app {

struct TopicOptions {
  std::string brokers = kDefaultBrokers;
  std::string name;
  int32_t partitions = -1;
  int32_t replicas = -1;
  std::vector<std::string> config;
  std::vector<std::string> unset;
  bool all = false;
  bool force = false;
  bool yes = false;
  bool json = false;
};
base::Result<> topic_list_command(const TopicOptions& arguments);
base::Result<> topic_create_command(const TopicOptions& arguments);
base::Result<> topic_describe_command(const TopicOptions& arguments);
base::Result<> topic_alter_command(const TopicOptions& arguments);
base::Result<> topic_delete_command(const TopicOptions& arguments);

struct ProduceArguments {
  std::string key;
  std::string key_separator;
  std::vector<std::string> headers;
  std::optional<int32_t> partition;
};
base::Result<> topic_produce_command(const TopicOptions& arguments, const ProduceArguments& produce);

struct ConsumeArguments {
  bool from_start = false;
  std::string since;
  std::string offset;
  std::optional<int32_t> partition;
  std::string group;
  std::optional<uint64_t> count;
  bool to_end = false;
  std::string key_separator;
};
base::Result<> topic_consume_command(const TopicOptions& arguments, const ConsumeArguments& consume);

struct GroupArguments {
  std::string brokers = kDefaultBrokers;
  std::string name;
  std::string to;
  std::vector<std::string> topics;
  std::optional<int32_t> partition;
  bool dry_run = false;
  bool force = false;
  bool json = false;
};
base::Result<> group_list_command(const GroupArguments& arguments);
base::Result<> group_describe_command(const GroupArguments& arguments);
base::Result<> group_seek_command(const GroupArguments& arguments);
base::Result<> group_delete_command(const GroupArguments& arguments);

}  // namespace app
