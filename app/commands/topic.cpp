#include "app/commands/commands.h"
#include "app/commands/output.h"
#include "base/json.h"
#include "base/kafka/admin.h"

namespace app {
namespace {

using base::Json;
using base::Result;

Json describe(const std::string& name, const base::kafka::TopicInfo& topic) {
  return Json::object({{"name", name}, {"partitions", topic.partitions}, {"replicas", topic.replicas}});
}

}  // namespace

Result<> topic_create_command(const TopicArguments& arguments) {
  base::kafka::NewTopic topic{arguments.name, arguments.partitions, arguments.replicas};
  for (const std::string& setting : arguments.config) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos)
      return base::bad_usage("--config: '{}' has no value", setting).fix("write KEY=VALUE");
    topic.config[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  WT_ASSIGN(const auto admin, base::kafka::Admin::connect({arguments.brokers}));
  const Result<size_t> created = admin.create_topics({&topic, 1});
  if (!created) return base::within(created.error(), "{}", arguments.brokers);
  if (*created == 0) return base::fail("topic {} already exists", topic.name);
  print_line(arguments.json ? Json::object({{"created", topic.name}}).dump() : "Created topic " + topic.name);
  return {};
}

Result<> topic_list_command(const TopicArguments& arguments) {
  WT_ASSIGN(const auto admin, base::kafka::Admin::connect({arguments.brokers}));
  const auto topics = admin.topics();
  if (!topics) return base::within(topics.error(), "{}", arguments.brokers);
  Json list = Json::array();
  std::vector<std::vector<std::string>> rows = {{"TOPIC", "PARTITIONS", "REPLICAS"}};
  for (const auto& [name, topic] : *topics) {
    if (name.starts_with('_') && !arguments.all) continue;
    list.push(describe(name, topic));
    rows.push_back(list.items().back().texts());
  }
  print_line(arguments.json ? list.dump() : format_table(rows));
  return {};
}

}  // namespace app
