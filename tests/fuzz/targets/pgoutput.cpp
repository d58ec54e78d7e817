// One message of PostgreSQL's logical replication. The cells of a row must lie within it.

#include "connectors/postgres/wal/pgoutput.h"

#include "base/assert.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

void run(std::string_view input) {
  connectors::postgres::PgOutputParser parser;
  const auto message = parser.parse(input);
  const auto* change = message ? std::get_if<connectors::postgres::RowChange>(&*message) : nullptr;
  if (change == nullptr) return;
  WT_ASSERT(change->op == schemas::Op::kDelete ? change->old_row.has_value() : change->new_row.has_value());
  for (const auto& row : {change->old_row, change->new_row}) {
    for (const schemas::Cell& cell : row.value_or(std::span<schemas::Cell>()))
      WT_ASSERT(cell.text.empty() || (cell.text.begin() >= input.begin() && cell.text.end() <= input.end()));
  }
}

std::vector<std::string> seeds() {
  using namespace std::string_literals;
  const std::string table = "\0\0\0\1"s;
  const std::string row = "\0\3t\0\0\0\2"s + "42nu";
  return {"B" + std::string(20, '\1'),
          "C" + std::string(25, '\1'),
          "O" + std::string(8, '\1') + "origin\0"s,
          "R" + table + "public\0items\0d\0\1\1id\0\0\0\0\x17\xff\xff\xff\xff"s,
          "I" + table + "N" + row,
          "U" + table + "O" + row + "N" + row,
          "D" + table + "K" + row,
          "M\1" + std::string(8, '\1') + "orders\0\0\0\0\2{}"s,
          "T\0\0\0\1\0"s + table};
}

}  // namespace

const Target kPgOutput{"pgoutput", run, seeds};

}  // namespace fuzz
