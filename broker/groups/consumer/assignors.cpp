#include "broker/groups/consumer/assignors.h"

#include <algorithm>
#include <numeric>

namespace broker {
namespace {

class UniformAssignment {
 public:
  explicit UniformAssignment(std::span<const Assignee> members) : members_(members), shares_(members.size()) {
    std::map<const TopicSizes*, size_t> subscriptions;
    for (const Assignee& member : members) ++subscriptions[member.topics];
    for (const auto& [sizes, subscribers] : subscriptions) {
      for (const auto& [id, size] : *sizes) {
        topics_[id].taken.resize(size);
        topics_[id].subscribers += subscribers;
      }
    }
    keep_previous();
    assign_the_rest();
    while (even_out()) {
    }
  }

  [[nodiscard]] std::vector<Partitions> result() const {
    std::vector<Partitions> all;
    all.reserve(shares_.size());
    for (const Share& share : shares_) all.emplace_back(share.partitions.begin(), share.partitions.end());
    return all;
  }

 private:
  struct Topic {
    std::vector<bool> taken;
    size_t subscribers = 0;
  };
  struct Share {
    std::set<PartitionKey> partitions;
    Uuid last_given;  ///< The topic of which it last gave a partition away.
  };
  /// A member's number of partitions, and its index.
  using Load = std::pair<size_t, size_t>;

  [[nodiscard]] Load load_of(size_t member) const { return {shares_[member].partitions.size(), member}; }

  void keep_previous() {
    for (size_t member = 0; member < members_.size(); ++member) {
      const TopicSizes& sizes = *members_[member].topics;
      for (const PartitionKey partition : *members_[member].previous) {
        const auto size = sizes.find(partition.topic);
        if (size == sizes.end() || partition.index < 0 || partition.index >= size->second) continue;
        auto taken = topics_[partition.topic].taken[partition.index];
        if (!taken) shares_[member].partitions.insert(partition);
        taken = true;
      }
      loads_.insert(load_of(member));
    }
  }

  /// Topics with few subscribers go first, since they leave the least choice.
  void assign_the_rest() {
    std::vector<std::pair<size_t, Uuid>> order;
    order.reserve(topics_.size());
    for (const auto& [id, topic] : topics_) order.emplace_back(topic.subscribers, id);
    std::ranges::sort(order);
    for (const auto& entry : order) {
      const Uuid id = entry.second;
      const std::vector<bool>& taken = topics_[id].taken;
      const auto subscribes = [&](const Load& load) { return members_[load.second].topics->contains(id); };
      for (int32_t index = 0; index < std::ssize(taken); ++index) {
        if (!taken[index]) add(std::ranges::find_if(loads_, subscribes)->second, {id, index});
      }
    }
  }

  /// Moves partitions from the fullest members to the emptiest. False if there was nothing to move.
  bool even_out() {
    bool moved = false;
    for (std::set<Load> donors = loads_; !donors.empty();) {
      const size_t donor = donors.extract(std::prev(donors.end())).value().second;
      if (const std::optional<size_t> receiver = give_one_away(donor)) {
        moved = true;
        donors.erase({load_of(*receiver).first - 1, *receiver});
        donors.insert({load_of(donor), load_of(*receiver)});
      }
    }
    return moved;
  }

  /// Gives the member that took it, if one with at least two fewer could.
  std::optional<size_t> give_one_away(size_t donor) {
    std::set<const TopicSizes*> tried;
    for (const Load& load : loads_) {
      const auto [count, receiver] = load;
      if (count + 2 > load_of(donor).first) break;
      if (!tried.insert(members_[receiver].topics).second) continue;
      if (const std::optional<PartitionKey> partition = choose(shares_[donor], *members_[receiver].topics)) {
        loads_.erase(load_of(donor));
        shares_[donor].partitions.erase(*partition);
        shares_[donor].last_given = partition->topic;
        loads_.insert(load_of(donor));
        add(receiver, *partition);
        return receiver;
      }
    }
    return std::nullopt;
  }

  /// A donor's topics take turns, so that a busy one does not end up with a single member.
  static std::optional<PartitionKey> choose(const Share& share, const TopicSizes& wanted) {
    const std::set<PartitionKey>& held = share.partitions;
    const auto end_of = [&](Uuid topic) { return held.upper_bound({topic, INT32_MAX}); };
    const auto topic_after = [&](Uuid topic) {
      const auto next = end_of(topic);
      return (next == held.end() ? held.begin() : next)->topic;
    };
    const Uuid first = topic_after(share.last_given);
    for (Uuid topic = first;;) {
      if (wanted.contains(topic)) return *std::prev(end_of(topic));
      topic = topic_after(topic);
      if (topic == first) return std::nullopt;
    }
  }

  void add(size_t member, PartitionKey partition) {
    loads_.erase(load_of(member));
    shares_[member].partitions.insert(partition);
    loads_.insert(load_of(member));
  }

  std::span<const Assignee> members_;
  std::vector<Share> shares_;
  std::map<Uuid, Topic> topics_;
  std::set<Load> loads_;
};

std::vector<Partitions> assign_uniformly(std::span<const Assignee> members) {
  return UniformAssignment(members).result();
}

std::vector<Partitions> assign_ranges(std::span<const Assignee> members) {
  // A static member has a new id after each restart, so it is placed by its instance id.
  std::vector<size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t at) {
    return std::pair(!members[at].instance_id, members[at].instance_id.value_or(members[at].id));
  });
  struct Progress {
    int32_t subscribers_left = 0;
    int32_t next_index = 0;
  };
  std::map<Uuid, Progress> topics;
  for (const Assignee& member : members) {
    for (const auto& [id, size] : *member.topics) ++topics[id].subscribers_left;
  }
  std::vector<Partitions> all(members.size());
  for (const size_t at : order) {
    for (const auto& [id, size] : *members[at].topics) {
      auto& [subscribers_left, next_index] = topics[id];
      const int32_t end = next_index + (size - next_index + subscribers_left - 1) / subscribers_left;
      while (next_index < end) all[at].push_back({id, next_index++});
      --subscribers_left;
    }
  }
  return all;
}

}  // namespace

std::span<const Assignor> assignors() {
  static constexpr Assignor kAll[] = {{"uniform", assign_uniformly}, {"range", assign_ranges}};
  return kAll;
}

const Assignor* find_assignor(std::string_view name) {
  const auto found = std::ranges::find(assignors(), name, &Assignor::name);
  return found == assignors().end() ? nullptr : &*found;
}

}  // namespace broker
