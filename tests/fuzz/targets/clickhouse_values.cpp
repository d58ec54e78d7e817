// A byte that picks a type, and then both a value in PostgreSQL's text and a reply in RowBinary. A value that is
// accepted must give the same bytes again from the text that they are read as.

#include "base/assert.h"
#include "sinks/clickhouse/value_decoder.h"
#include "sinks/clickhouse/value_encoder.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

using sinks::clickhouse::ColumnType;
using Scalar = ColumnType::Scalar;

constexpr uint8_t kScalars = static_cast<uint8_t>(Scalar::kUuid) + 1;

ColumnType pick_type(uint8_t choice) {
  const auto scalar = static_cast<Scalar>(choice % kScalars);
  const int variant = choice / kScalars;
  ColumnType type{.scalar = scalar, .precision = 4 + 4 * variant, .scale = variant, .prints_times = true};
  (scalar == Scalar::kPrinted ? type.printed_delimiter : type.array_delimiter) = variant % 2 == 0 ? '\0' : ',';
  return type;
}

void run(std::string_view input) {
  base::ByteReader in(input);
  const ColumnType type = pick_type(in.read<uint8_t>());
  sinks::clickhouse::ValueEncoder encoder({});
  if (const base::Result<std::string> bytes = encoder.encode(type, schemas::Cell::of(in.rest()))) {
    base::ByteReader encoded(*bytes);
    WT_ASSERT(take_value(encoded, type) == *bytes && encoded.ok());
    const std::string text = postgres_text(type, *bytes).value();
    WT_ASSERT(type.scalar == Scalar::kPrinted || encoder.encode(type, schemas::Cell::of(text)).value() == *bytes);
  }
  const std::string_view value = take_value(in, type);
  if (in.ok()) WT_ASSERT(postgres_text(type, value).has_value() || is_null_value(type, value));
  if (in.ok()) WT_ASSERT(!sql_value(type, value).empty());
}

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (int choice = 0; choice < 2 * kScalars; ++choice) {
    for (const std::string value :
         {"t", "-12", "\\x00ff", "2024-02-29T01:02:03.5Z", "00112233-4455-6677-8899-aabbccddeeff"})
      all.push_back(static_cast<char>(choice) + (choice < kScalars ? value : "{NULL," + value + "}"));
  }
  return all;
}

}  // namespace

const Target kClickHouseValues{"clickhouse_values", run, seeds};

}  // namespace fuzz
