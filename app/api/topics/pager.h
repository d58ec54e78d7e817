#pragma once

#include "base/text/json.h"
#include "stream/client/client.h"

namespace app {

/// A place between records: for each partition, the offset of the first record after it.
using Cursor = std::map<int32_t, int64_t>;

/// Reads and writes "0:12,1:40".
base::Result<Cursor> parse_cursor(std::string_view text);
std::string cursor_text(const Cursor& cursor);

struct PageQuery {
  std::map<int32_t, stream::OffsetRange> held;  ///< The offset range of each partition to read.
  Cursor from;                                  ///< An offset within that range, for each partition.
  bool backward = false;
  size_t limit = 0;
  bool filtered = false;  ///< Few records may be wanted, so it pays to read far ahead.
};

/// The records next to a cursor, merged over partitions by time. Paging on from either end misses and repeats none.
struct Page {
  std::vector<base::Json> records;  ///< Oldest first.
  Cursor older;
  Cursor newer;
  int64_t scanned = 0;    ///< The records between the two cursors, wanted or not.
  int64_t undecided = 0;  ///< Scanned records on which the filter could not be evaluated.
  std::string undecided_reason;
};

/// What the pager needs from outside.
struct PageSource {
  using Visit = std::function<base::Result<>(const stream::ConsumerRecord&)>;
  struct Verdict {
    bool wanted = true;
    std::string undecided;  ///< Why the filter could not be evaluated. Empty if it could.
  };

  std::function<base::Result<>(const std::map<int32_t, stream::OffsetRange>&, const Visit&)> read;
  std::function<Verdict(const stream::ConsumerRecord&)> evaluate;
  /// Called before each read but the first, with the number of records scanned. Returning false ends the page early.
  std::function<bool(int64_t scanned)> should_continue;
  /// Gives a wanted record as the page is to have it.
  std::function<base::Result<base::Json>(const stream::ConsumerRecord&)> show;
};

base::Result<Page> read_page(const PageQuery& query, const PageSource& source);

}  // namespace app
