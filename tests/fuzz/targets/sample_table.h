#pragma once

#include <array>

#include "rules/change.h"

/// A table with a column of each kind, and changes to it, for rules and templates to work on.
namespace fuzz {

inline schemas::TableSchema sample_table() {
  using enum schemas::ValueKind;
  return {.name = {"public", "items"},
          .version = 1,
          .columns = {{"id", "bigint", kInteger},
                      {"name", "text", kText},
                      {"price", "numeric", kNumeric},
                      {"weight", "double precision", kFloat},
                      {"sold", "boolean", kBool},
                      {"data", "jsonb", kJson},
                      {"day", "date", kDate},
                      {"seen", "timestamp with time zone", kTimestampTz},
                      {"tags", "text[]", kText, ','}},
          .key = {0},
          .has_old_rows = true};
}

inline auto sample_changes() {
  using schemas::Cell;
  using schemas::Op;
  using Cells = std::array<Cell, 9>;
  static constexpr Cells kPlain = {Cell::of("1"),
                                   Cell::of("caf\u00e9 \"%_\\\n"),
                                   Cell::of("12.50"),
                                   Cell::of("0.25"),
                                   Cell::of("t"),
                                   Cell::of(R"({"a": [1, "b", null], "c": {"d": 1e3}})"),
                                   Cell::of("2026-01-02"),
                                   Cell::of("2026-01-02 03:04:05.678+00"),
                                   Cell::of("{a,\"b c\",NULL}")};
  static constexpr Cells kExtreme = {Cell::of("-9223372036854775808"),
                                     Cell::of(""),
                                     Cell::of("NaN"),
                                     Cell::of("-Infinity"),
                                     Cell::null(),
                                     Cell::of("null"),
                                     Cell::of("4713-01-01 BC"),
                                     Cell::of("infinity"),
                                     Cell::of("{}")};
  static constexpr Cells kKeyOnly = {Cell::of("0")};
  return std::to_array<rules::Change>({{Op::kInsert, {}, kPlain, "e1"},
                                       {Op::kUpdate, kPlain, kExtreme, "e2"},
                                       {Op::kUpdate, {}, kKeyOnly, "e3"},
                                       {Op::kDelete, kExtreme, {}, "e4"},
                                       {Op::kTruncate, {}, {}, "e5"}});
}

}  // namespace fuzz
