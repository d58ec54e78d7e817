#pragma once

#include "app/verify/keyed_replica.h"
#include "app/verify/mismatch_evidence.h"
#include "app/verify/row_checksums.h"
#include "app/verify/source_reader.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "sinks/database/sql/table.h"

namespace app::verify {

/// Reads the entries of one copy from a keyed sink's target, and from the source the entries that it should have, after
/// masks and filter.
///
/// Entries go by their names, which can be made of other columns than the key. The source finds a row only by its key,
/// so that is kept as the entry's note. A row that the target cannot hold gets a name that no entry has.
class EntryPairReader {
 public:
  /// Reads the copy that is live now. `pair` must be ready, and must outlive it, as must `replica`.
  static base::Result<std::unique_ptr<EntryPairReader>> open(KeyedReplica& replica, const TablePair& pair);

  /// Adds every entry to `source` or `target`. Returns the number of rows in the source.
  base::Result<int64_t> checksum_entries(RowChecksums& source, RowChecksums& target,
                                         const std::function<void(int64_t)>& on_progress);

  /// Says which names the next reads are among, and the note of each.
  void expect(std::span<const std::string> names, std::span<const std::string> notes);
  /// These return an ObservedRow for each of the names.
  base::Result<ObservedRows> read_source(std::span<const std::string> names);
  base::Result<ObservedRows> read_target(std::span<const std::string> names);
  base::Result<bool> await_commits() { return source_.await_commits(); }

  [[nodiscard]] const sinks::keyed::Copy& copy() const { return copy_; }
  /// Whether the name is that of a row which no copy with these settings could hold.
  static bool is_unfit(std::string_view name);

 private:
  /// One of the source's rows.
  struct Expected {
    std::string name;
    std::vector<uint64_t> cells;
    std::string rejection;
  };

  using Visitor = std::function<base::Result<>(schemas::Row row, Expected& expected, std::string_view version)>;

  EntryPairReader(KeyedReplica& replica, const TablePair& pair, SourceReader source);

  base::Result<> scan_source(const std::string& condition, bool with_versions, const Visitor& visit);
  base::Result<> checksum_target(RowChecksums& target, const std::stop_token& abandoned) const;
  /// The names of entries start with another byte than those of rows that have none.
  static std::string name_of(const sinks::keyed::Entry& entry);
  [[nodiscard]] std::vector<uint64_t> hash_cells(const sinks::keyed::Entry& entry) const;
  [[nodiscard]] std::string label_of(const sinks::keyed::Entry& entry) const;
  /// What the sink has stored about a row that the target has refused. Empty if nothing.
  std::string stored_rejection(schemas::Row row);
  void observe_target(const sinks::keyed::Entry& entry, ObservedRow& observed);

  KeyedReplica& replica_;
  const TablePair& pair_;
  const sinks::keyed::Copy copy_;
  const sinks::database::Table labels_;
  schemas::EventEncoder key_encoder_{copy_.shape, "", ""};
  SourceReader source_;
  std::optional<rules::BoundRule> filter_;
  /// By name: the keys of the rows that may have it.
  std::unordered_map<std::string, std::vector<std::string>> keys_;
  bool looks_up_ = false;  ///< Otherwise read_source() scans the whole table.
};

}  // namespace app::verify
