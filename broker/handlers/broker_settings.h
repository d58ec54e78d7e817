#pragma once

#include "broker/handlers/admin.h"

/// A broker's settings under Kafka's names. All are read-only except the reassignment throttle.
namespace broker {

std::vector<DescribeConfigsResponse::Config> describe_broker(const Services& services);
/// The cluster-wide settings that differ from their defaults.
std::vector<DescribeConfigsResponse::Config> describe_cluster_settings(const controller::Metadata& metadata);

/// Changes a setting for `broker`, which is an id or empty for all. With no value, it goes back to its default.
Answer<> set_broker_setting(controller::Proposal& proposal, const std::string& broker, const std::string& name,
                            const std::optional<std::string>& value);

/// Answers AlterConfigs or IncrementalAlterConfigs. `decide` changes one resource, as for change_metadata.
template <typename Request, auto decide>
void alter_settings(const ControllerServices& controller, const Call& call, Request& request) {
  std::vector<AlterConfigsResponse::Resource> answers;
  answers.reserve(request.resources.size());
  for (const auto& resource : request.resources) {
    answers.push_back({.type = resource.type, .name = resource.name});
    set_error(answers.back(), check_config_right(call, Operation::kAlterConfigs, resource.type, resource.name));
  }
  change_metadata<AlterConfigsResponse>(controller.change, call, std::move(request.resources), std::move(answers),
                                        request.validate_only, decide);
}

}  // namespace broker
