#include "base/text/text.h"
#include "broker/handlers/broker_settings.h"

namespace broker {
namespace {

using AlterRequest = IncrementalAlterConfigsRequest;
using ConfigOperation = AlterRequest::Operation;

std::string edit_list(std::string_view list, std::string_view words, bool append) {
  std::vector<std::string> items;
  for (const std::string_view item : base::split(list, ',')) {
    if (!base::trim(item).empty()) items.emplace_back(base::trim(item));
  }
  for (const std::string_view word : base::split(words, ',')) {
    if (!append) std::erase(items, base::trim(word));
    if (append && std::ranges::count(items, base::trim(word)) == 0) items.emplace_back(base::trim(word));
  }
  return base::join(items, ",");
}

Answer<> apply(const AlterRequest::Change& change, controller::ConfigOverrides& config) {
  const Answer<const controller::TopicSetting*> setting = to_answer(controller::find_topic_setting(change.name));
  if (!setting) return std::unexpected(setting.error());
  if (change.operation == ConfigOperation::kDelete) {
    config.erase(change.name);
  } else if (!change.value) {
    return reject(ErrorCode::kInvalidRequest, "The change to {} has no value.", change.name);
  } else if (change.operation == ConfigOperation::kSet) {
    config[change.name] = *change.value;
  } else if (change.operation != ConfigOperation::kAppend && change.operation != ConfigOperation::kSubtract) {
    return reject(ErrorCode::kInvalidRequest, "The operation on {} is unknown.", change.name);
  } else if (wire_type((*setting)->type) != ConfigType::kList) {
    return reject(ErrorCode::kInvalidConfig, "{} is not a list. Set it instead.", change.name);
  } else {
    config[change.name] =
        edit_list(controller::value_of(**setting, config), *change.value, change.operation == ConfigOperation::kAppend);
  }
  return {};
}

Answer<> alter_broker(controller::Proposal& proposal, const AlterRequest::Resource& asked) {
  for (const auto& [name, operation, value] : asked.changes) {
    if (operation != ConfigOperation::kDelete && (operation != ConfigOperation::kSet || !value)) {
      return reject(ErrorCode::kInvalidRequest, "Set {} to a value, or delete it.", name);
    }
    if (Answer<> set =
            set_broker_setting(proposal, asked.name, name, operation == ConfigOperation::kSet ? value : std::nullopt);
        !set) {
      return set;
    }
  }
  return {};
}

Answer<> alter(controller::Proposal& proposal, const AlterRequest::Resource& asked,
               AlterConfigsResponse::Resource& /*answer*/) {
  if (Answer<> distinct = check_distinct(asked.changes); !distinct) return distinct;
  if (asked.type == ResourceType::kBroker) return alter_broker(proposal, asked);
  const auto topic = find_configurable(proposal.metadata(), asked.type, asked.name);
  if (!topic) return std::unexpected(topic.error());
  controller::ConfigOverrides config = (*topic)->config;
  for (const AlterRequest::Change& change : asked.changes) {
    if (Answer<> applied = apply(change, config); !applied) return applied;
  }
  return to_answer(proposal.configure_topic(asked.name, config));
}

}  // namespace

const Api kIncrementalAlterConfigsApi = controller_api_of<AlterRequest, alter_settings<AlterRequest, alter>>();

}  // namespace broker
