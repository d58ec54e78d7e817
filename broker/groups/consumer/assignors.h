#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/groups/consumer/topic_catalog.h"

/// The ways in which the broker divides partitions among the members of a consumer group.
namespace broker {

/// Sorted, and without repeats.
using Partitions = std::vector<PartitionKey>;

/// A member as an assignor sees it. What it points to must outlast the call.
struct Assignee {
  std::string_view id;
  std::optional<std::string_view> instance_id;
  const TopicSizes* topics = nullptr;
  const Partitions* previous = nullptr;  ///< May hold partitions that are gone, or that another has too.
};

struct Assignor {
  std::string_view name;
  /// Gives each partition to exactly one of the members that have its topic. Assigning a result again changes nothing.
  std::vector<Partitions> (*assign)(std::span<const Assignee> members);
};

/// The first is the default.
///
/// - `uniform` evens out the members' numbers of partitions, and moves as few as that allows.
/// - `range` gives each member a run of each topic, so that topics of equal size are divided alike.
std::span<const Assignor> assignors();

/// Null if there is none.
const Assignor* find_assignor(std::string_view name);

}  // namespace broker
