#pragma once

#include "sinks/clickhouse/table_layout.h"

/// The statements that make and change a copy's table and its view. No I/O.
namespace sinks::clickhouse {

/// Of the sink's tables and views. Each has it in its comment, which is a JSON object.
inline constexpr int64_t kStorageFormat = 1;

/// By default ClickHouse acknowledges an insert before it is on the disk, so the state could outlive the rows.
inline constexpr std::string_view kDurableSettings =
    "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1";

std::string create_table_sql(const std::string& database, const std::string& owner, const keyed::Copy& copy);

/// Adds the new columns, and only marks the dropped ones: the view still reads them, and so may a replay write them. It
/// can be repeated at any later time. Empty if there is nothing to do.
base::Result<std::string> alter_table_sql(const std::string& database, const keyed::Copy& from, const keyed::Copy& to);
/// Whether a column with this comment was marked as dropped by that version of the shape, or an earlier one.
bool is_dropped_by(std::string_view comment, int32_t version);

/// The view has that name until it is moved to the copy's place.
std::string create_view_sql(const std::string& database, const std::string& owner, const keyed::Copy& copy,
                            const std::string& name);

}  // namespace sinks::clickhouse
