#pragma once

#include "schemas/masks.h"
#include "sinks/keyed/target.h"
#include "stream/marks.h"

/// What a keyed sink stores in its target, for one source. No I/O.
namespace sinks::keyed {

/// How far the sink has come in the marks. Every table has all its records up to here, and some may have more.
struct SinkPosition {
  static constexpr const char* kRecordName = "position";

  stream::Origin origin;
  int64_t mark_offset = -1;
  uint32_t generation = 0;
  schemas::Lsn lsn;

  [[nodiscard]] std::string encode() const;
  bool operator==(const SinkPosition&) const = default;
};

/// A copy, and what the sink knows of its rows.
struct KeptCopy {
  /// | Phase    | The copy                                                                     |
  /// |----------|------------------------------------------------------------------------------|
  /// | Awaiting | lacks rows, and the source has yet to begin the re-copy that brings them     |
  /// | Filling  | gets its rows from the copy that the source has under way                    |
  /// | Complete | has every row                                                                |
  /// | Outdated | is wrong in some way. It is written to as far as it can be, until it is replaced |
  enum class Phase { kAwaiting, kFilling, kComplete, kOutdated };

  Copy copy;
  std::string filter;  ///< The `where` that its rows have passed.
  Phase phase = Phase::kAwaiting;
  bool is_used = false;  ///< Something has been written to it.
};

struct TableState {
  /// No more rejected rows than this are followed one by one.
  static constexpr size_t kMaxRejected = 100;

  std::string name;
  std::optional<KeptCopy> live;      ///< The copy that is published.
  std::optional<KeptCopy> next;      ///< The one that is to take its place.
  std::vector<std::string> retired;  ///< The ids of copies that are to be dropped, even if they are still published.

  stream::TopicOffsets offsets;  ///< Of the next records, in its own topic and its side topics.
  int64_t mark_offset = -1;      ///< No record below `offsets` is of a later mark.
  uint64_t records = 0;          ///< How many records it has had. Versions are made from this.
  stream::TopicOffsets continues;
  schemas::Masks masks;
  int64_t rereads = 0;           ///< As the marks had it at the end of the last step.
  bool is_being_copied = false;  ///< Likewise: the source is copying it, which can correct the rows of a complete copy.
  bool is_left_out = false;      ///< The sink's `from` has lacked it, so its records have not been read.

  bool is_truncated = false;  ///< The source has emptied it since its live copy was made.
  std::string reason;         ///< Why it needs a re-copy.
  bool is_requested = false;  ///< The source has been asked for that.
  /// Updates that lacked values were passed over, since the copy under way should bring their rows.
  bool has_postponed_rows = false;

  std::optional<base::Error> error;  ///< Why it has no copy that follows the source. The sink keeps trying.
  /// By key: the rows that the newest copy lacks, since the target cannot hold them.
  std::map<std::string, base::Error, std::less<>> rejected;
  bool has_more_rejected = false;

  /// The copy that gets all changes. Null if there is none.
  [[nodiscard]] KeptCopy* newest() { return next ? &*next : live ? &*live : nullptr; }
  [[nodiscard]] const KeptCopy* newest() const { return next ? &*next : live ? &*live : nullptr; }
  /// Whether users read a copy that has every row which the target can hold.
  [[nodiscard]] bool is_settled() const { return !next && live && live->phase == KeptCopy::Phase::kComplete; }

  static std::string record_name(const std::string& topic);
  [[nodiscard]] std::string encode() const;
};

struct SinkState {
  std::optional<SinkPosition> position;
  std::map<std::string, TableState> tables;  ///< By topic.

  static base::Result<SinkState> decode(const StateRecords& records);
};

/// The request to build a table again. The worker removes it once the table's stored state is no longer settled.
std::string rebuild_request(const std::string& topic);
/// The topic in such a request. Nothing for any other request.
std::optional<std::string> topic_to_rebuild(std::string_view request);

/// The error for a table that would have the place of another.
base::Failure same_place(const std::string& other, const Copy& copy);

}  // namespace sinks::keyed
