#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sim {

/// One of the cluster's guarantees has been broken.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// All that has been seen of one partition's committed records, by anyone. Each call throws a Violation if what it is
/// told does not fit the rest. The simulator and the chaos test share it.
class History {
 public:
  using Records = std::vector<std::pair<int64_t, std::string>>;

  /// The value of a writer's nth record. A record of this form is to be in the log once, behind the writer's earlier
  /// ones.
  static std::string value_of(int64_t writer, int64_t n, size_t padding = 0);
  /// Its key, in a compacted partition.
  static std::string key_of(std::string_view value);

  explicit History(std::string name, bool compacted = false) : name_(std::move(name)), compacted_(compacted) {}

  void acknowledged(int64_t offset, const std::string& value);
  /// `reader` was given these, in this order, as all that there is from `from` to `to`.
  void read(std::string_view reader, int64_t from, int64_t to, const Records& records);
  /// Like read(), for the whole of a log that no longer changes, which must then lack nothing.
  void read_whole(std::string_view reader, int64_t start, const Records& records);
  /// Someone has asked for the records before `offset` to be deleted.
  void trimmed(int64_t offset) { trimmed_ = std::max(trimmed_, offset); }

  /// Just past the last record that is known to be committed.
  [[nodiscard]] int64_t end() const { return values_.empty() ? 0 : values_.rbegin()->first + 1; }
  [[nodiscard]] int64_t trimmed() const { return trimmed_; }
  [[nodiscard]] size_t acknowledgements() const { return acknowledgements_; }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  void record_value(std::string_view observer, int64_t offset, const std::string& value);

  std::string name_;
  bool compacted_;
  std::map<int64_t, std::string> values_;
  std::map<std::pair<int64_t, int64_t>, int64_t> offsets_;  ///< By writer and number.
  int64_t trimmed_ = 0;
  size_t acknowledgements_ = 0;
};

/// A group's offset for one partition, to which one client commits ever higher numbers.
class OffsetHistory {
 public:
  int64_t next() { return ++attempted_; }
  void acknowledged(int64_t offset) { acknowledged_ = offset; }
  /// Throws unless it is one that has been sent, and no older than the last that was acknowledged.
  void fetched(int64_t offset) const;

  [[nodiscard]] int64_t last_acknowledged() const { return acknowledged_; }

 private:
  int64_t attempted_ = -1;
  int64_t acknowledged_ = -1;
};

}  // namespace sim
