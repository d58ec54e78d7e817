#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "base/clock.h"
#include "schemas/event.h"
#include "sinks/keyed/copy.h"

namespace sinks::keyed {

/// Puts a whole row into a copy, or removes it.
struct Write {
  /// Below 2^62. Each of a copy's writes has a higher one than the last, and has the same one again in a replay.
  uint64_t version = 0;
  bool removes = false;
  schemas::Op op = schemas::Op::kInsert;  ///< Of the event that it comes from.
  schemas::Position position;             ///< Likewise.
  std::string_view key;                   ///< The row's key, as a JSON object.
  /// Every cell is known, except in a removal, where only those of the layout's `identity` need be. A time may be in
  /// ISO 8601 or in PostgreSQL's own form.
  schemas::Row row;
};

struct CopyWrites {
  const Copy* copy = nullptr;
  std::vector<Write> writes;  ///< In order of version. A key can be among them several times.
};

/// A row that the target cannot hold as it is.
struct Rejection {
  const Write* write = nullptr;
  std::string column;  ///< Empty if it is no one column's fault.
  base::Error error;   ///< The core adds the table, the key and the column.
};

/// A copy that the target has, and that this sink has made from this source.
struct FoundCopy {
  std::string id;
  std::string place;
  bool is_published = false;
  /// The version of the shape that users see it in. Zero if publishing does not depend on that.
  int32_t published_version = 0;
};

/// What `verify` compares of one row.
struct Entry {
  std::string name;  ///< Tells it from the copy's other entries.
  /// The values of the key's columns, in the key's order, as text that PostgreSQL reads. Empty if the target's entry
  /// does not tell them.
  std::vector<std::string> key;
  /// One for each of the shape's columns, in any form that is the same only for equal values. Nothing for NULL.
  std::vector<std::optional<std::string>> cells;
};

/// Texts by their names. They are the core's, and a Target only keeps them.
using StateRecords = std::map<std::string, std::string>;

/// A connection to a target, for one sink and one of its sources: its *owner*. For one thread at a time.
///
/// An error is transient if the same call may work later, as after a lost connection or when the server is overloaded.
/// The core then drops the Target, and after a pause starts over from the stored state with a new one. So a call may be
/// made again after it has taken effect in whole or in part, and must then do no harm. That includes write().
///
/// A worker can freeze at any point, and go on long after another has called claim(). Nothing that it then sends may
/// leave a key wrong.
class Target {
 public:
  using EntryVisitor = std::function<base::Result<>(const Entry&)>;

  virtual ~Target() = default;

  // The sink's state, which is kept in the target so that it is lost or restored together with the rows.

  /// Makes this the owner's only connection whose store() works, and gives all that earlier ones have stored with
  /// success. It creates whatever the state is kept in.
  virtual base::Result<StateRecords> claim() = 0;
  /// Sets these records, and erases those whose text is empty. The last one takes effect only if all others have, and
  /// all only once earlier writes are as durable as they. Fails as check_claim() does.
  virtual base::Result<> store(std::span<const std::pair<std::string, std::string>> records) = 0;
  /// Fails with lost_claim() if another has claimed since, or if the state is no longer what this one last stored.
  virtual base::Result<> check_claim() = 0;
  /// The stored state, without a claim. Empty if there is none. It changes nothing.
  virtual base::Result<StateRecords> load() = 0;

  /// Requests are short texts that a command leaves for the worker. These need no claim.
  virtual base::Result<> add_request(const std::string& request) = 0;
  virtual base::Result<std::vector<std::string>> requests() = 0;
  virtual base::Result<> remove_request(const std::string& request) = 0;

  // Copies.

  /// Fails unless the login has the rights that a sink needs for these layouts. Gives warnings. It changes nothing.
  virtual base::Result<std::vector<base::Error>> check_rights(std::span<const Copy> copies) = 0;
  /// Fails if the copy's place has something that is not the owner's, unless the sink has `existing: replace`. It
  /// changes nothing.
  virtual base::Result<> check_place(const Copy& copy) = 0;
  /// Makes an empty copy, which users do not see yet. It records the owner, the id and the place with it.
  virtual base::Result<> create(const Copy& copy) = 0;
  /// Gives a copy another shape or other settings, which TargetConfig::can_alter() has accepted. If it is published, a
  /// call of publish() follows.
  virtual base::Result<> alter(const Copy& from, const Copy& to) = 0;
  /// Has users find this copy at its place, in one step, instead of any other. Fails as check_place() does.
  virtual base::Result<> publish(const Copy& copy) = 0;
  virtual base::Result<std::vector<FoundCopy>> list_copies() = 0;
  /// Removes one of the owner's copies, and its place too if it is published. One that is not there is no error.
  virtual base::Result<> drop(const FoundCopy& copy) = 0;

  /// Applies each write, unless the copy has had one of the same or a higher version for that entry. A row that is
  /// rejected is removed instead, and is rejected again in a replay. The removal of a row that the target could not
  /// have held does nothing. It never creates a copy that is missing: that is a transient error.
  virtual base::Result<std::vector<Rejection>> write(std::span<const CopyWrites> batch) = 0;

  // For `verify`. Reads see every write() that has returned on any connection.

  /// The entry that the copy should have for a whole row, or why the target cannot hold that. No I/O.
  virtual base::Result<Entry> expected_entry(const Copy& copy, schemas::Row row) = 0;
  /// Visits each entry of a published copy once, in any order, with bounded memory.
  virtual base::Result<> scan(const Copy& copy, const EntryVisitor& visit) = 0;
  /// Visits those of the named entries that it has.
  virtual base::Result<> read(const Copy& copy, std::span<const std::string> names, const EntryVisitor& visit) = 0;
};

inline base::Failure lost_claim() {
  return base::transient("the sink's state in the target was changed, by a restore, a loss of data or another worker");
}

}  // namespace sinks::keyed
