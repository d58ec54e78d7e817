#include "sinks/database/apply/row_mapper.h"

#include <algorithm>

namespace sinks::database {

using base::Result;
using schemas::Cell;
using schemas::Row;

RowMapper::RowMapper(const schemas::TableSchema& version, const Table& table)
    : version_(&version),
      table_(&table),
      mapping_(version, table.source_shape()),
      matched_(table.matched()),
      blank_(table.columns.size()),
      changes_nothing_(version.columns == table.columns && mapping_.changes_nothing() &&
                       std::ranges::all_of(table.converters, &ValueConverter::takes_all)) {
  if (table.shared()) blank_[*table.owner_column] = Cell::of(table.owner);
  if (table.keeps_deleted()) blank_[*table.deleted_column] = Cell::null();
}

Result<RowMapper> RowMapper::make(const schemas::TableSchema& version, const Table& table, const rules::Rule* filter) {
  RowMapper mapper(version, table);
  if (filter == nullptr) return mapper;
  Result<rules::BoundRule> bound = filter->bind(version);
  if (!bound) {
    base::Error error = base::within(bound.error(), "`where` does not fit table {}", version.name.text()).error();
    error.kind = base::ErrorKind::kPermanent;
    return base::Failure(error);
  }
  mapper.rule_ = *std::move(bound);
  return mapper;
}

Result<RowMapper::Match> RowMapper::test(Row row, std::optional<Row> before) const {
  if (!rule_) return Match::kYes;
  const rules::Verdict verdict = rule_->test({.op = schemas::Op::kUpdate, .before = before, .after = row});
  if (!verdict.undecided) return verdict.matches ? Match::kYes : Match::kNo;
  if (verdict.lacks_value) return Match::kUnknown;
  return base::fail("`where` has no answer for row {} of table {}: {}",
                    Table::of(*version_).describe(row, version_->identity()), version_->name.text(),
                    verdict.undecided->message)
      .fix("change the rule so that it has");
}

std::span<Cell> RowMapper::blank_row(base::Arena& arena) const { return arena.copy<Cell>(blank_); }

Result<> RowMapper::convert_into(Row row, size_t column, std::span<Cell> into, base::Arena& arena) const {
  const ValueConverter& converter = table_->converters[column];
  into[column] = mapping_.cell(row, column);
  if (converter.takes_all()) return {};
  const Result<Cell> converted_cell = convert_cell(converter, table_->columns[column], into[column], arena);
  if (!converted_cell) {
    return base::within(converted_cell.error(), "table {}, key {}, column {}", version_->name.text(),
                        Table::of(*version_).describe(row, version_->identity()), table_->columns[column].name);
  }
  into[column] = *converted_cell;
  return {};
}

Result<Row> RowMapper::map(Row row, base::Arena& arena) const {
  if (changes_nothing_) return row;
  const std::span<Cell> cells = blank_row(arena);
  for (size_t column = 0; column < mapping_.size(); ++column) WT_TRY(convert_into(row, column, cells, arena));
  return cells;
}

Result<std::span<Cell>> RowMapper::deletion_row(std::string_view time, base::Arena& arena) const {
  const std::span<Cell> cells = blank_row(arena);
  if (!table_->keeps_deleted()) return cells;
  const size_t column = *table_->deleted_column;
  const ValueConverter& converter = table_->converters[column];
  if (const size_t point = time.find('.');
      converter.scale && point != time.npos && point + *converter.scale + 2 < time.size())
    time = arena.copy(fmt::format("{}Z", time.substr(0, *converter.scale == 0 ? point : point + 1 + *converter.scale)));
  const Result<Cell> converted_cell = convert_cell(converter, table_->columns[column], Cell::of(time), arena);
  if (!converted_cell) {
    return base::within(converted_cell.error(), "cannot mark a row of table {} as deleted, in column {}",
                        version_->name.text(), table_->columns[column].name);
  }
  cells[column] = *converted_cell;
  return cells;
}

Result<std::optional<Row>> RowMapper::map_removal(Row row, std::string_view time, base::Arena& arena) const {
  if (changes_nothing_) return std::optional(row);
  WT_ASSIGN(const std::span<Cell> cells, deletion_row(time, arena));
  const bool fits =
      std::ranges::all_of(matched_, [&](size_t column) { return convert_into(row, column, cells, arena).has_value(); });
  return fits ? std::optional<Row>(cells) : std::nullopt;
}

Row RowMapper::map_loosely(Row row, base::Arena& arena) const {
  if (changes_nothing_) return row;
  const std::span<Cell> cells = blank_row(arena).first(mapping_.size());
  for (size_t column = 0; column < mapping_.size(); ++column) std::ignore = convert_into(row, column, cells, arena);
  return cells;
}

}  // namespace sinks::database
