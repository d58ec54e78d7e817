#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/ids.h"
#include "broker/protocol/errors.h"
#include "controller/metadata/metadata.h"

namespace broker {

/// The topics that a member asks for.
struct Subscription {
  std::vector<std::string> topics;  ///< Sorted, and without repeats.
  std::string regex;                ///< In RE2's syntax, to match a whole name. Empty for none.
  /// It gets only what this caller may describe. Nothing while authentication is off.
  std::optional<controller::Caller> caller;

  bool operator==(const Subscription&) const = default;
  void fields(auto& io) { io(topics, regex, caller); }
};

/// The number of partitions of each of some topics.
using TopicSizes = std::map<Uuid, int32_t>;

/// Works out which topics a subscription stands for. The consumer groups of a broker share one.
class TopicCatalog {
 public:
  /// Bounds the time that a match can take for each byte of a name.
  static constexpr int kMaxRegexInstructions = 10'000;

  explicit TopicCatalog(const controller::Metadata& metadata) : metadata_(metadata) {}

  static Answer<> check_regex(const std::string& regex);

  /// Equal results are the same object, for as long as one is held.
  std::shared_ptr<const TopicSizes> resolve(const Subscription& subscription);

  static bool is_changed_by(const controller::Record& record);
  /// Call after the replay of such a record.
  void invalidate();
  /// Changes whenever resolve() may give other results.
  [[nodiscard]] uint64_t version() const { return version_; }
  /// Frees what is only kept to save time.
  void trim();

  [[nodiscard]] const controller::Metadata& metadata() const { return metadata_; }

 private:
  struct ByValue {
    bool operator()(const auto& one, const auto& other) const { return *one < *other; }
  };

  const std::vector<Uuid>& matches_of(const std::string& regex);

  const controller::Metadata& metadata_;
  uint64_t version_ = 1;
  std::map<std::string, std::vector<Uuid>> matches_;
  std::set<std::shared_ptr<const TopicSizes>, ByValue> results_;
};

}  // namespace broker
