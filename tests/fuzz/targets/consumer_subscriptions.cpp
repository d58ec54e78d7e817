// What the broker reads of consumers' subscriptions: the bytes of a classic member, in a group that changes to the
// consumer protocol and back, and a regular expression.

#include "base/assert.h"
#include "tests/broker/consumer_groups/topics.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

using namespace broker;

void run(std::string_view input) {
  TestTopics topics;
  topics.grow("t", 3);
  const Blob bytes{std::string(input)};
  if (TopicCatalog::check_regex(bytes.bytes)) WT_ASSERT(topics.context.topics.resolve({{}, bytes.bytes})->size() <= 1);

  StoredGroup classic{1, "consumer", "range", "a"};
  classic.members = {{.id = "a", .protocols = {{"range", bytes}}},
                     {.id = "b", .protocols = {{"range", bytes}}, .assignment = bytes}};
  Answer<ConsumerGroup> group = ConsumerGroup::from_classic(topics.context, classic, {});
  if (!group) return;
  for (const char* id : {"a", "b"}) {
    const JoinGroupRequest request{"g", 1000, 1000, id, {}, "consumer", {{"range", bytes}}};
    WT_ASSERT(group->join(request, {}, {}).error == ErrorCode::kNone);
  }
  for (const auto& member : group->describe_as_classic().members) {
    WT_ASSERT(ClassicAssignment::parse(member.assignment) && ClassicSubscription::parse(member.metadata));
  }
  if (const std::optional<StoredGroup> back = group->to_classic()) WT_ASSERT(back->protocol == "range");
  group->tick(base::Instant() + base::Seconds(2));
  WT_ASSERT(group->is_empty());
}

std::vector<std::string> seeds() {
  return {ClassicSubscription{{"t", "u"}, {"data"}, {{"t", {0, 2}}}}.encode().bytes,
          ClassicAssignment{{{"t", {1}}}}.encode().bytes, ClassicSubscription{}.encode().bytes,
          R"((?i)shop\..*|[s-u]{1,3})"};
}

}  // namespace

const Target kConsumerSubscriptions{"consumer_subscriptions", run, seeds};

}  // namespace fuzz
