#include <algorithm>
#include <set>

#include "broker/groups/coordinator.h"
#include "broker/handlers/overview.h"

namespace broker {
namespace {

bool may_see_topics(const Call& call, const ConsumerGroupDescribeResponse::Group& group) {
  const auto may_see = [&](const ConsumerGroupDescribeResponse::Topic& topic) {
    return call.check_topic(Operation::kDescribe, topic.name).has_value();
  };
  return std::ranges::all_of(group.members, [&](const ConsumerGroupDescribeResponse::Member& member) {
    return std::ranges::all_of(member.assignment.topics, may_see) && std::ranges::all_of(member.target.topics, may_see);
  });
}

Answer<ConsumerGroupDescribeResponse::Group> describe_consumers(Services& services, const Call& call,
                                                                const std::string& id) {
  if (const Answer<> allowed = call.check_group(Operation::kDescribe, id); !allowed) {
    return std::unexpected(allowed.error());
  }
  Answer<ConsumerGroupDescribeResponse::Group> group = services.groups.describe_consumers(id);
  if (!group || may_see_topics(call, *group)) return group;
  return reject(ErrorCode::kTopicAuthorizationFailed,
                "User {} lacks the right 'describe' on a topic that the group reads. An admin gives it with Waltide's "
                "`acl add`.",
                call.caller.user);
}

void handle(Services& services, const Call& call, ConsumerGroupDescribeRequest& request) {
  ConsumerGroupDescribeResponse response;
  std::set<std::string_view> answered;
  for (const std::string& id : request.groups) {
    if (!answered.insert(id).second) continue;
    Answer<ConsumerGroupDescribeResponse::Group> group = describe_consumers(services, call, id);
    if (!group) {
      response.groups.push_back({group.error().code, group.error().message, id});
      continue;
    }
    group->id = id;
    if (request.include_operations) {
      group->authorized_operations = call.allowed_of(kGroupOperations, controller::Resource::kGroup, id);
    }
    response.groups.push_back(*std::move(group));
  }
  call.reply(response);
}

}  // namespace

const Api kConsumerGroupDescribeApi = api_of<ConsumerGroupDescribeRequest, handle>();

}  // namespace broker
