#include "app/verify/table_pair_reader.h"

#include <algorithm>
#include <future>

#include "base/text/text.h"
#include "schemas/sql.h"
#include "schemas/type_name.h"
#include "sinks/database/sql/row_sql.h"

namespace app::verify {
namespace {

using base::Result;
using base::pg::Rows;
using schemas::Cell;
using schemas::Row;
using sinks::database::RowMapper;
using sinks::database::RowSql;
using sinks::database::TextRows;
using sinks::database::ValueConverter;

constexpr const char* kCollationsQuery = R"(
  select string_agg(attname || ' ' || case attcollation when 100 then datcollate::text || (to_jsonb(d) ->> 'datlocprovider' = 'i' is true)
                                      else attcollation::regcollation::text end, ',' order by attname)
  from pg_attribute, pg_database d where datname = current_database() and attrelid = $1::regclass and attname = any(
    select json_array_elements_text($2::json)))";

std::string key_of(const sinks::database::Table& table, Row row) {
  return table.keyless() ? std::to_string(hash_of(row)) : join_key(row, table.key);
}

/// Only PostgreSQL computes them. A virtual one stores nothing that could differ, and may fail on a valid row.
sinks::database::Table with_generated(sinks::database::Table table, const TablePair& pair, DatabaseReplica& replica) {
  const sinks::database::Dialect& dialect = replica.target().dialect();
  const sinks::database::FoundTable& found = replica.managed_tables().find(pair.topic)->found;
  for (const schemas::GeneratedColumn& column : pair.shape.generated) {
    if (!dialect.has_source_sql() || column.is_virtual || dialect.find_column(found, column.name) == nullptr ||
        std::ranges::count(table.generated, column.name, &schemas::GeneratedColumn::name) == 0) {
      continue;
    }
    const auto place = static_cast<ptrdiff_t>(table.source_columns++);
    table.columns.insert(table.columns.begin() + place, {column.name, column.type});
    table.converters.insert(table.converters.begin() + place, {.type = column.type});
    if (table.owner_column) ++*table.owner_column;
    if (table.deleted_column) ++*table.deleted_column;
  }
  return table;
}

}  // namespace

TablePairReader::TablePairReader(DatabaseReplica& replica, const TablePair& pair, SourceReader source)
    : replica_(replica),
      pair_(pair),
      table_(*replica.managed_tables().find(pair.topic)->table),
      compared_(with_generated(table_, pair, replica)),
      matched_(table_.matched()),
      source_(std::move(source)) {
  looks_up_ = !table_.keyless() && std::ranges::all_of(table_.key, [&](size_t column) {
    return table_.converters[column].form != ValueConverter::Form::kArray && !table_.columns[column].money_digits &&
           !pair.facts.rules.contains(table_.columns[column].name);
  });
}

Result<std::unique_ptr<TablePairReader>> TablePairReader::open(DatabaseReplica& replica, const TablePair& pair) {
  WT_ASSIGN(SourceReader source, SourceReader::open(replica, pair));
  std::unique_ptr<TablePairReader> self(new TablePairReader(replica, pair, std::move(source)));
  const sinks::database::Writer& writer = replica.writer();
  // The target knows the names that the table and its columns have had.
  const schemas::TableSchema& shape = self->table_shape_ = replica.managed_tables().find(pair.topic)->state.shape;
  WT_ASSIGN(const std::optional<rules::Rule> filter, writer.options.filter_for(writer.source, shape));
  WT_ASSIGN(self->mapper_, RowMapper::make(shape, self->table_, filter ? &*filter : nullptr));
  return self;
}

std::vector<std::string> TablePairReader::generated_columns() const {
  std::vector<std::string> names;
  for (size_t column = table_.source_columns; column < compared_.source_columns; ++column)
    names.push_back(base::pg::quote_name(compared_.columns[column].name));
  return names;
}

std::vector<std::string> TablePairReader::names_of(std::span<const size_t> cells) const {
  return compared_.names_of(std::vector(cells.begin(), cells.end()));
}

Result<> TablePairReader::scan_source(const std::string& condition, bool with_versions, const Visitor& visit) {
  std::vector<Cell> cells;
  base::Arena arena;
  return source_.scan(condition, generated_columns(), with_versions,
                      [&](Row row, Row generated, std::string_view version) -> Result<> {
                        WT_ASSIGN(const RowMapper::Match match, mapper_->test(row));
                        if (match != RowMapper::Match::kYes) return {};
                        arena.clear();
                        const Row mapped = mapper_->map_loosely(row, arena);
                        if (generated.empty()) return visit(mapped, row, version);
                        cells.assign(mapped.begin(), mapped.end());
                        std::ranges::copy(generated, std::back_inserter(cells));
                        return visit(cells, row, version);
                      });
}

Row TablePairReader::normalize(Row row, base::Arena& arena) const {
  const std::span<Cell> cells = arena.copy(row);
  for (size_t i = 0; i < cells.size(); ++i)
    cells[i] = read_back(compared_.converters[i], compared_.columns[i], cells[i], arena);
  return cells;
}

Result<> TablePairReader::scan_target(const std::string& condition, const sinks::database::Target::Visitor& visit) {
  sinks::database::Target& target = replica_.target();
  base::Arena arena;
  return target.scan(RowSql(target.dialect(), compared_).select_all() + " and " + condition, compared_.source_columns,
                     [&](Row row) {
                       arena.clear();
                       return visit(normalize(row, arena));
                     });
}

Result<bool> TablePairReader::can_checksum() {
  if (!replica_.target().dialect().has_source_sql() || table_.keyless() || source_.masks_rows() || mapper_->filters() ||
      !std::ranges::all_of(table_.converters, &ValueConverter::takes_all)) {
    return false;
  }
  for (const size_t column : table_.key) {
    if (!schemas::can_hold(table_.converters[column].type, table_.columns[column].type)) return false;
  }
  // A range is the same on both sides only if they sort keys alike.
  const std::string key = base::Json::array_of(table_.names_of(table_.key)).dump();
  WT_ASSIGN(const Rows ours,
            source_.connection().run(kCollationsQuery, {schemas::quoted_table(pair_.shape.name), key}));
  WT_ASSIGN(const TextRows theirs,
            replica_.target().query({kCollationsQuery, {schemas::quoted_table(table_.name), key}}));
  return theirs.at(0).at(0) == ours.view(0, 0);
}

Result<std::optional<int64_t>> TablePairReader::checksum(const std::string& condition) {
  std::string columns = schemas::column_list(pair_.shape, pair_.shape.all_columns());
  for (const std::string& name : generated_columns()) columns += ", " + name;
  const std::string start =
      fmt::format("select count(*), sum(hashtextextended(row({})::text collate \"C\", 0)) from", columns);
  sinks::database::Target& target = replica_.target();
  TextRows theirs;
  const std::function<Result<>()> ask_target = [&]() -> Result<> {
    WT_ASSIGN(theirs, target.query({fmt::format("{} {} where {} and {}", start, target.dialect().rows_of(table_),
                                                RowSql(target.dialect(), table_).current(), condition)}));
    return {};
  };
  auto pending = std::async(std::launch::async, [&] { return replica_.reading(table_, ask_target); });
  WT_ASSIGN(const Rows ours,
            source_.connection().run(fmt::format("{} {} where {}", start, source_.relation(), condition)));
  WT_TRY(pending.get());
  const bool same = theirs.at(0).at(0) == ours.view(0, 0) && theirs[0][1].value_or("") == ours.view(0, 1);
  return same ? std::optional(ours.number(0, 0)) : std::nullopt;
}

Result<int64_t> TablePairReader::checksum_rows(RowChecksums& source, RowChecksums& target,
                                               const OnProgress& on_progress) {
  int64_t rows = 0;
  const auto tally_source = [&](const std::string& condition) {
    return scan_source(condition, false, [&](Row row, Row /*event_row*/, std::string_view /*version*/) {
      ++rows;
      return source.add(key_of(table_, row), hash_of(row));
    });
  };
  const auto tally_target = [&](const std::string& condition) {
    return replica_.reading(table_, [&] {
      return scan_target(condition, [&](Row row) { return target.add(key_of(table_, row), hash_of(row)); });
    });
  };
  WT_ASSIGN(const bool by_checksums, can_checksum());
  std::future<Result<>> whole_target;
  if (!by_checksums) whole_target = std::async(std::launch::async, tally_target, "1 = 1");
  const auto compare = [&](const std::string& condition) -> Result<> {
    WT_ASSIGN(const std::optional<int64_t> equal_rows, by_checksums ? checksum(condition) : std::nullopt);
    rows += equal_rows.value_or(0);
    if (!equal_rows) WT_TRY(tally_source(condition));
    if (!equal_rows && by_checksums) WT_TRY(tally_target(condition));
    on_progress(rows);
    return {};
  };
  WT_TRY(source_.for_each_range(compare));
  if (whole_target.valid()) WT_TRY(whole_target.get());
  return rows;
}

void TablePairReader::observe(ObservedRows& observations, Row row, Row kept_row, std::string_view version) const {
  const auto found = observations.find(key_of(table_, row));
  if (found == observations.end()) return;
  ObservedRow& observed = found->second;
  observed.version += hash_of(Cell::of(version));
  if (observed.copies++ > 0) return;
  for (const Cell& cell : row) observed.cells.push_back(hash_of(cell));
  observed.label = table_.describe(row, matched_);
  for (const Cell& cell : kept_row)
    observed.row.push_back(cell.is_null() ? std::nullopt : std::optional<std::string>(cell.text));
}

Result<ObservedRows> TablePairReader::read_source(std::span<const std::string> keys, bool with_rows) {
  ObservedRows observations = empty_observations(keys);
  const auto read = [&](const std::string& condition) {
    return scan_source(condition, true, [&](Row row, Row event_row, std::string_view version) -> Result<> {
      observe(observations, row, with_rows ? event_row : Row(), version);
      return {};
    });
  };
  if (looks_up_) {
    WT_ASSIGN(looks_up_, source_.for_each_lookup(keys, read));
  }
  if (looks_up_) return observations;
  observations = empty_observations(keys);
  WT_TRY(source_.for_each_range(read));
  return observations;
}

Result<ObservedRows> TablePairReader::read_target(std::span<const std::string> keys, bool with_rows) {
  ObservedRows observations = empty_observations(keys);
  const auto take = [&](Row row) -> Result<> {
    observe(observations, row, with_rows ? row.first(table_.source_columns) : Row(), "");
    return {};
  };
  if (!looks_up_) WT_TRY(scan_target("1 = 1", take));
  const RowSql sql(replica_.target().dialect(), compared_);
  for (size_t first = 0; looks_up_ && first < keys.size(); first += kKeysPerLookup) {
    base::Arena arena;
    std::vector<Row> wanted;
    for (const std::string& key : keys.subspan(first, std::min(kKeysPerLookup, keys.size() - first))) {
      std::vector<Cell> row(compared_.columns.size());
      const std::vector<Cell> cells = split_key(key, table_.key.size()).value();
      bool fits = true;
      for (size_t i = 0; i < cells.size(); ++i) {
        const size_t column = table_.key[i];
        row[column] = cells[i];
        fits = fits && convert_cell(table_.converters[column], table_.columns[column], cells[i], arena);
      }
      if (fits) wanted.push_back(arena.copy<Cell>(row));
    }
    WT_ASSIGN(const TextRows found, wanted.empty() ? TextRows() : replica_.target().query(sql.select(wanted)));
    for (const auto& values : found) {
      std::vector<Cell> row(values.size());
      std::ranges::transform(values, row.begin(),
                             [](const auto& value) { return value ? Cell::of(*value) : Cell::null(); });
      WT_TRY(take(normalize(row, arena)));
    }
  }
  return observations;
}

}  // namespace app::verify
