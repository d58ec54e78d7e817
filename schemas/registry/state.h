#pragma once

#include <map>
#include <set>

#include "schemas/registry/change.h"

namespace schemas::registry {

struct Version {
  int32_t id = 0;
  bool is_deleted = false;  ///< Softly.

  bool operator==(const Version&) const = default;
};

struct Subject {
  std::map<int32_t, Version> versions;
  Settings settings;
  int64_t changes = 0;

  /// In rising order.
  [[nodiscard]] std::vector<int32_t> numbers(bool with_deleted) const;
  bool operator==(const Subject&) const = default;
};

struct StoredSchema {
  std::string text;
  std::string guid;
  /// The subjects and versions that have it. Empty once they have all been deleted permanently.
  std::set<std::pair<std::string, int32_t>> uses;

  bool operator==(const StoredSchema&) const = default;
};

/// What the registry holds. It changes only by replaying its topic, so all nodes agree without a leader. No I/O.
class State {
 public:
  /// False if the change is void, because another has come between its proposal and its place in the topic.
  bool apply(const Change& change);

  /// An empty one if there is none. That of the empty name has the settings of the whole registry.
  [[nodiscard]] const Subject& subject(std::string_view name) const;
  /// Also those that have no version.
  [[nodiscard]] const std::map<std::string, Subject, std::less<>>& subjects() const { return subjects_; }
  /// Rises with each change that bears on the subject.
  [[nodiscard]] int64_t revision(std::string_view name) const;
  [[nodiscard]] Level level_of(std::string_view name) const;
  [[nodiscard]] Mode mode_of(std::string_view name) const;

  /// Null if that id was never given out. An id keeps its schema for ever, so no other schema can get it.
  [[nodiscard]] const StoredSchema* schema(int32_t id) const;
  /// The first id that the schema got.
  [[nodiscard]] std::optional<int32_t> id_of(std::string_view guid) const;
  [[nodiscard]] int32_t highest_id() const { return schemas_.empty() ? 0 : schemas_.rbegin()->first; }
  /// About how much memory all its registrations have taken.
  [[nodiscard]] size_t bytes() const { return bytes_; }

  bool operator==(const State&) const = default;

 private:
  bool add_version(const Change& change);

  std::map<std::string, Subject, std::less<>> subjects_;
  std::map<int32_t, StoredSchema> schemas_;
  std::map<std::string, int32_t, std::less<>> ids_;  ///< By guid.
  size_t bytes_ = 0;
};

}  // namespace schemas::registry
