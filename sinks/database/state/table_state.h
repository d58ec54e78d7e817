#pragma once

#include "schemas/masks.h"
#include "sinks/database/options.h"
#include "sinks/database/sql/dialect.h"
#include "stream/marks.h"

namespace sinks::database {

/// What a sink remembers of a table that it keeps. It is stored in the target, with the rows that it describes.
struct TableState {
  enum class Need {
    kNothing,
    kRows,  ///< Some rows are missing or wrong until the source's next re-copy, but changes can be applied.
    kAll,   ///< Events are of no use until that re-copy starts.
  };

  schemas::TableSchema shape;  ///< The source's version that the table follows.
  schemas::TableName place;    ///< Its name in the target.
  bool made = false;           ///< The sink created it.
  std::string filter;
  std::string owner_column;
  bool owner_in_key = false;
  std::string deleted_column;
  bool single_shard = false;  ///< One shard takes all of its partitions.

  bool copying = false;   ///< The marks say so.
  bool sweeping = false;  ///< Rows that are not written before the copy ends will go.
  Need need = Need::kNothing;
  std::string reason;                ///< For the need.
  bool urgent = false;               ///< Request the re-copy even while the source is copying the table.
  bool requested = false;            ///< The source has been asked.
  int64_t not_before = 0;            ///< A re-copy that starts below this offset of the first partition does not count.
  int64_t backfill_not_before = 0;   ///< Likewise for a backfill, in its side topic.
  int32_t recopied_for_version = 0;  ///< The last schema version at which an invalid value led to a re-copy.
  /// A repair wrote rows as they were at this point, ahead of the stream.
  schemas::Lsn repaired_at;
  schemas::Masks masks;            ///< The source's, as the marks have them.
  stream::TopicOffsets continues;  ///< The table's earlier topics, as of the last rename that it has followed.
  /// Columns are changing places. Only a target that commits at DDL can be left with this set.
  bool is_reordering = false;

  [[nodiscard]] bool settled() const { return !copying && !sweeping && need == Need::kNothing; }

  /// Records that the table needs a re-copy. False if that was already recorded.
  bool require(Need needed, std::string why, bool at_once);

  [[nodiscard]] std::string encode() const;
  static base::Result<TableState> decode(std::string_view text);
  bool operator==(const TableState&) const = default;
};

/// `state` for that shape, with the settings that the writer has now.
TableState with_settings(TableState state, const schemas::TableSchema& shape, const Writer& writer,
                         const Dialect& dialect);
/// Whether with_settings() would change nothing but the shape.
bool has_settings(const TableState& state, const Writer& writer, const Dialect& dialect);

/// The target table that `state` describes, without the parts that come from the target's catalog.
base::Result<Table> table_layout(const TableState& state, const Writer& writer, const Dialect& dialect);

/// Completes a table from what the target has. Fails if that cannot take its rows.
base::Result<> resolve(Table& table, const FoundTable& found, const Dialect& dialect);
/// Fails, with advice, if the target's column has an incompatible type.
base::Result<ValueConverter> make_converter(const Table& table, size_t column, const FoundTable::Column& there,
                                            const Dialect& dialect);

/// The unique index that the table's rows are found by, or null.
const FoundTable::Unique* find_key(const Table& table, const FoundTable& found, const Dialect& dialect);

/// The table in which a re-copy records the keys that it writes to `table`. Rows with other keys are removed at its
/// end.
Table seen_keys_table(const Table& table, const Writer& writer, const Dialect& dialect);

}  // namespace sinks::database
