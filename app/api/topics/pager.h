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
  std::map<int32_t, stream::OffsetRange> held;  ///< What each of the partitions to read holds.
  Cursor from;                                  ///< Has each of those partitions, within what it holds.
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
  int64_t undecided = 0;  ///< Those of them of which it is not known whether they are wanted.
  std::string undecided_reason;
};

/// What the pager needs from outside.
struct PageSource {
  using Visit = std::function<base::Result<>(const stream::ConsumerRecord&)>;
  struct Verdict {
    bool wanted = true;
    std::string undecided;  ///< Why there is no answer, if there is none.
  };

  std::function<base::Result<>(const std::map<int32_t, stream::OffsetRange>&, const Visit&)> read;
  std::function<Verdict(const stream::ConsumerRecord&)> evaluate;
  /// Asked before each further read, with the number of records scanned. A page ends short if it says no.
  std::function<bool(int64_t scanned)> should_continue;
};

base::Result<Page> read_page(const PageQuery& query, const PageSource& source);

}  // namespace app
