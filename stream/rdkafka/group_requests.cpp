#include "stream/rdkafka/group_requests.h"

#include <thread>

#include "stream/client/errors.h"
#include "stream/rdkafka/admin_call.h"

namespace stream::rdkafka {
namespace {

constexpr base::Millis kGroupRetryPause{200};

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

MemberDescription to_member(const rd_kafka_MemberDescription_t* described) {
  MemberDescription member{text_of(rd_kafka_MemberDescription_consumer_id(described)),
                           text_of(rd_kafka_MemberDescription_group_instance_id(described)),
                           text_of(rd_kafka_MemberDescription_client_id(described)),
                           text_of(rd_kafka_MemberDescription_host(described))};
  if (const auto* list = rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(described))) {
    for (const auto& entry : entries(*list)) member.assigned.push_back({entry.topic, entry.partition});
  }
  return member;
}

base::Failure group_failure(rd_kafka_resp_err_t code, std::string_view action) {
  const std::optional<base::Error> error = group_change_error(static_cast<broker::ErrorCode>(code), action);
  return error ? base::Failure(*error) : failure(code, action);
}

/// The offsets in the one result of a request about one group.
base::Result<Commits> offsets_in(const rd_kafka_group_result_t** results, size_t count, std::string_view action) {
  Commits offsets;
  for (const rd_kafka_group_result_t* result : std::span(results, count)) {
    if (const auto* error = rd_kafka_group_result_error(result)) {
      return group_failure(rd_kafka_error_code(error), action);
    }
    const rd_kafka_topic_partition_list_t* list = rd_kafka_group_result_partitions(result);
    if (list == nullptr) continue;
    for (const auto& entry : entries(*list)) {
      if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return group_failure(entry.err, action);
    }
    offsets = commits_in(*list);
  }
  return offsets;
}

base::Result<std::vector<GroupSummary>> list_groups(rd_kafka_t* client, base::Millis timeout) {
  constexpr std::string_view kAction = "list groups";
  // librdkafka asks the brokers that it last heard of, which may include one that has since gone.
  if (!fetch_metadata(client, nullptr, timeout)) return failure(RD_KAFKA_RESP_ERR__TRANSPORT, kAction);
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout, kAction, [&](auto* options, auto* queue) {
              rd_kafka_ListConsumerGroups(client, options, queue);
            }));
  const auto* result = rd_kafka_event_ListConsumerGroups_result(event.get());
  size_t count = 0;
  const rd_kafka_error_t** errors = rd_kafka_ListConsumerGroups_result_errors(result, &count);
  if (count > 0) return failure(rd_kafka_error_code(errors[0]), kAction);
  const auto** listings = rd_kafka_ListConsumerGroups_result_valid(result, &count);
  std::vector<GroupSummary> groups;
  for (const rd_kafka_ConsumerGroupListing_t* listing : std::span(listings, count)) {
    groups.push_back({rd_kafka_ConsumerGroupListing_group_id(listing),
                      rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupListing_state(listing))});
  }
  return groups;
}

base::Result<GroupDescription> membership(rd_kafka_t* client, base::Millis timeout, const std::string& group) {
  const std::string action = "describe group " + group;
  const char* name = group.c_str();
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout, action, [&](auto* options, auto* queue) {
              rd_kafka_DescribeConsumerGroups(client, &name, 1, options, queue);
            }));
  size_t count = 0;
  const auto** results =
      rd_kafka_DescribeConsumerGroups_result_groups(rd_kafka_event_DescribeConsumerGroups_result(event.get()), &count);
  if (count != 1) return failure(RD_KAFKA_RESP_ERR__BAD_MSG, action);
  const rd_kafka_ConsumerGroupDescription_t* result = results[0];
  if (const auto* error = rd_kafka_ConsumerGroupDescription_error(result)) {
    return group_failure(rd_kafka_error_code(error), action);
  }
  GroupDescription description{
      {group, rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupDescription_state(result))},
      text_of(rd_kafka_ConsumerGroupDescription_partition_assignor(result))};
  if (const rd_kafka_Node_t* node = rd_kafka_ConsumerGroupDescription_coordinator(result)) {
    description.coordinator = rd_kafka_Node_id(node);
  }
  for (size_t at = 0; at < rd_kafka_ConsumerGroupDescription_member_count(result); ++at) {
    description.members.push_back(to_member(rd_kafka_ConsumerGroupDescription_member(result, at)));
  }
  return description;
}

base::Result<Commits> read_commits(rd_kafka_t* client, base::Millis timeout, const std::string& group) {
  const std::string action = "read the offsets of group " + group;
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout, action, [&](auto* options, auto* queue) {
              auto* request = rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), nullptr);
              rd_kafka_ListConsumerGroupOffsets(client, &request, 1, options, queue);
              rd_kafka_ListConsumerGroupOffsets_destroy(request);
            }));
  size_t count = 0;
  const auto** results = rd_kafka_ListConsumerGroupOffsets_result_groups(
      rd_kafka_event_ListConsumerGroupOffsets_result(event.get()), &count);
  return offsets_in(results, count, action);
}

base::Result<> seek_group(rd_kafka_t* client, base::Millis timeout, const std::string& group, const Offsets& offsets) {
  const std::string action = "move the offsets of group " + group;
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout, action, [&](auto* options, auto* queue) {
              auto* request = rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), make_list(offsets).get());
              rd_kafka_AlterConsumerGroupOffsets(client, &request, 1, options, queue);
              rd_kafka_AlterConsumerGroupOffsets_destroy(request);
            }));
  size_t count = 0;
  const auto** results = rd_kafka_AlterConsumerGroupOffsets_result_groups(
      rd_kafka_event_AlterConsumerGroupOffsets_result(event.get()), &count);
  WT_TRY(offsets_in(results, count, action));
  return {};
}

base::Result<> remove_group(rd_kafka_t* client, base::Millis timeout, const std::string& group) {
  const std::string action = "delete group " + group;
  WT_ASSIGN(const AdminEvent event, exchange(client, timeout, action, [&](auto* options, auto* queue) {
              rd_kafka_DeleteGroup_t* request = rd_kafka_DeleteGroup_new(group.c_str());
              rd_kafka_DeleteGroups(client, &request, 1, options, queue);
              rd_kafka_DeleteGroup_destroy(request);
            }));
  size_t count = 0;
  const auto** results = rd_kafka_DeleteGroups_result_groups(rd_kafka_event_DeleteGroups_result(event.get()), &count);
  WT_TRY(offsets_in(results, count, action));
  return {};
}

}  // namespace

template <typename T, typename... Arguments>
base::Result<T> GroupRequests::call(base::Millis timeout,
                                    base::Result<T> (*request)(rd_kafka_t*, base::Millis, const Arguments&...),
                                    const Arguments&... arguments) {
  const base::Instant deadline = base::now() + timeout;
  const std::scoped_lock lock(mutex_);
  // librdkafka does not ask again when a coordinator is moving or loading.
  for (;; std::this_thread::sleep_for(kGroupRetryPause)) {
    if (!handle_) {
      WT_ASSIGN(handle_, make_handle(RD_KAFKA_CONSUMER, endpoint_, {{"group.id", "waltide-admin"}}));
    }
    rd_kafka_poll(handle_.get(), 0);
    base::Result<T> outcome = request(handle_.get(), timeout, arguments...);
    if (!outcome) handle_.reset();
    if (outcome || outcome.error().kind != base::ErrorKind::kTransient || base::now() >= deadline) return outcome;
  }
}

base::Result<std::vector<GroupSummary>> GroupRequests::list(base::Millis timeout) { return call(timeout, list_groups); }

base::Result<GroupDescription> GroupRequests::describe(const std::string& group, base::Millis timeout) {
  return call(timeout, membership, group);
}

base::Result<Commits> GroupRequests::committed(const std::string& group, base::Millis timeout) {
  return call(timeout, read_commits, group);
}

base::Result<> GroupRequests::set_offsets(const std::string& group, const Offsets& offsets, base::Millis timeout) {
  return call(timeout, seek_group, group, offsets);
}

base::Result<> GroupRequests::remove(const std::string& group, base::Millis timeout) {
  return call(timeout, remove_group, group);
}

}  // namespace stream::rdkafka
