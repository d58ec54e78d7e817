#pragma once

#include "sinks/keyed/target.h"
#include "sinks/redis/connection.h"

namespace sinks::redis {

/// What the state has of a copy.
struct StoredCopy {
  std::string place;
  int64_t serial = 0;  ///< Rises with each copy of a place.
  bool is_published = false;
  std::string stream;               ///< Its name, if the copy is one.
  std::optional<uint64_t> version;  ///< The highest that has been written. It has a field of its own.
};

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
