// A line of COPY text. Its cells must come back the same once they have been written and read again.

#include "schemas/copy_text.h"

#include <algorithm>

#include "base/assert.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

void run(std::string_view input) {
  schemas::CopyLineParser parser;
  const base::Result<schemas::Row> row = parser.parse(input, std::ranges::count(input, '\t') + 1);
  if (!row) return;
  std::string line;
  append_copy_line(line, *row);
  WT_ASSERT(line.find_first_of("\r\n") == line.size() - 1);
  schemas::CopyLineParser second;
  WT_ASSERT(std::ranges::equal(second.parse(line, row->size()).value(), *row));
}

std::vector<std::string> seeds() { return {"1\t\\N\ta\\tb\\\\\\n\t\n", "\n", "a long value that fills a vector\\r\n"}; }

}  // namespace

const Target kCopyText{"copy_text", run, seeds};

}  // namespace fuzz
