#pragma once

#include <set>

#include "sinks/keyed/target.h"
#include "sinks/redis/connection.h"

namespace sinks::redis {

/// What the state has of a copy.
struct StoredCopy {
  std::string place;
  int64_t serial = 0;  ///< Higher than that of each copy that there was when it was made.
  bool is_published = false;
  std::string stream;  ///< Its name, if the copy is one.
  std::string table;
  int64_t table_oid = 0;            ///< Zero if it is not known.
  bool has_replaced = false;        ///< An earlier writer's rows had been removed from its place when it was made.
  std::optional<uint64_t> version;  ///< The highest that has been written. It has a field of its own.

  [[nodiscard]] bool has_had(const keyed::Write& write) const { return version && write.version <= *version; }
};

/// Whether an entry of a names hash says that the key is the sink's.
bool is_own(const Reply& entry);
/// False only if no name fits both places.
bool may_overlap(std::string_view place, std::string_view other);

/// The hash that holds an owner's claim, its copies and the core's records, and the fenced calls that depend on it.
/// Under a claim no one else changes it, so what is known of it here is what the server has, or else the next call
/// fails.
class State {
 public:
  /// The connection must outlive it.
  State(Connection& connection, const std::string& owner);

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] std::string requests_key() const { return prefix_ + "requests"; }
  [[nodiscard]] std::string names_key(const std::string& place) const { return prefix_ + "names:" + place; }
  static std::string version_field(const std::string& copy_id) { return "version:" + copy_id; }

  base::Result<keyed::StateRecords> claim();
  base::Result<> check_claim();
  /// Without a claim, this also reads `copies` anew.
  base::Result<keyed::StateRecords> load();
  [[nodiscard]] bool is_claimed() const { return !token_.empty(); }

  /// Sends a fenced script, with its keys and arguments apart from those that all have. receive() gives its reply.
  base::Result<> send(std::string_view script, const Arguments& keys, const Arguments& arguments);
  base::Result<std::vector<Reply>> receive();
  /// Runs the commands as one, under the claim, if the keys in `needed` exist.
  base::Result<> commit(std::span<const Command> commands, std::span<const std::string> needed = {});

  /// For each name, whether the names hash of the place has its key as the sink's.
  base::Result<std::vector<bool>> owns(const std::string& place, std::span<const std::string> names);
  /// The other places with a copy whose pattern may give some of the same names.
  [[nodiscard]] std::set<std::string> places_overlapping(const std::string& place) const;

  /// Commands for commit().
  [[nodiscard]] Command store_record(const std::string& name, const std::string& text) const;
  [[nodiscard]] Command store_copy(const std::string& id, const StoredCopy& copy) const;
  [[nodiscard]] Command erase_copy(const std::string& id) const;

  std::map<std::string, StoredCopy> copies;  ///< By id. Whoever commits a change to one makes it here too.

 private:
  base::Result<keyed::StateRecords> decode(const Reply& fields, std::map<std::string, StoredCopy>& found) const;

  Connection& connection_;
  const std::string prefix_;
  const std::string key_;
  std::string token_;
  int64_t revision_ = 0;  ///< As of the last receive() that has succeeded.
  int64_t sent_ = 0;      ///< Calls since the last receive().
  Arguments command_;
};

}  // namespace sinks::redis
