#include "connectors/postgres/wal/pgoutput.h"

#include <algorithm>
#include <limits>

#include "base/bytes.h"

namespace connectors::postgres {
namespace {

using base::ByteReader;
using schemas::Cell;
using schemas::Lsn;
using schemas::Op;

Begin parse_begin(ByteReader& reader) {
  const Lsn commit_lsn(reader.read<uint64_t>());
  // A session with a replication origin can give its commit any time, even 'infinity'. Events need one that Unix
  // nanoseconds can hold.
  constexpr int64_t kEpochUs = kPostgresEpochMs * 1000;
  constexpr int64_t kLatestUs = std::numeric_limits<int64_t>::max() / 1000;
  const int64_t commit_us = std::clamp(reader.read<int64_t>(), -kEpochUs, kLatestUs - kEpochUs) + kEpochUs;
  return {commit_lsn, commit_us / 1000, reader.read<Xid>(), commit_us};
}

Commit parse_commit(ByteReader& reader) {
  reader.take(1 + 8);  // Flags and the commit's own LSN.
  const Lsn end_lsn(reader.read<uint64_t>());
  reader.take(8);
  return {end_lsn};
}

Relation parse_relation(ByteReader& reader) {
  Relation relation{.oid = reader.read<Oid>()};
  relation.name.schema = reader.take_terminated();
  relation.name.table = reader.take_terminated();
  relation.full_identity = reader.read<char>() == 'f';
  for (auto left = reader.read<uint16_t>(); left > 0 && reader.ok(); --left) {
    RelationColumn& column = relation.columns.emplace_back();
    column.in_identity = (reader.read<uint8_t>() & 1) != 0;
    column.name = reader.take_terminated();
    column.type = reader.read<Oid>();
    column.modifier = reader.read<int32_t>();
  }
  return relation;
}

std::span<Cell> parse_tuple(ByteReader& reader, std::vector<Cell>& cells, RowChange& change) {
  cells.resize(reader.read<uint16_t>());
  for (Cell& cell : cells) {
    const char kind = reader.read<char>();
    if (kind == 't' || kind == 'b') {
      cell = Cell::of(reader.take(reader.read<uint32_t>()));
      if (kind == 'b') change.binary.emplace_back(&cell, &cell - cells.data());
    } else if (kind == 'n' || kind == 'u') {
      cell = kind == 'n' ? Cell::null() : Cell();
    } else {
      reader.invalidate();
    }
  }
  return cells;
}

RowChange parse_row_change(ByteReader& reader, Op op, std::vector<Cell>& old_cells, std::vector<Cell>& new_cells) {
  RowChange change{.op = op, .relation = reader.read<Oid>()};
  char tuple = reader.read<char>();
  if (op != Op::kInsert && (tuple == 'K' || tuple == 'O')) {
    change.old_row = parse_tuple(reader, old_cells, change);
    if (op == Op::kDelete) return change;
    tuple = reader.read<char>();
  }
  if (op == Op::kDelete || tuple != 'N') reader.invalidate();
  change.new_row = parse_tuple(reader, new_cells, change);
  return change;
}

Truncate parse_truncate(ByteReader& reader) {
  Truncate truncate;
  auto left = reader.read<uint32_t>();
  reader.take(1);  // CASCADE and RESTART IDENTITY. Each table that a cascade reached is listed.
  for (; left > 0 && reader.ok(); --left) truncate.relations.push_back(reader.read<Oid>());
  return truncate;
}

LogicalMessage parse_logical_message(ByteReader& reader) {
  LogicalMessage message{.is_transactional = (reader.read<uint8_t>() & 1) != 0};
  reader.take(8);  // Its LSN.
  message.prefix = reader.take_terminated();
  message.content = reader.take(reader.read<uint32_t>());
  return message;
}

}  // namespace

base::Result<Message> PgOutputParser::parse(std::string_view bytes) {
  ByteReader reader(bytes);
  const char tag = reader.read<char>();
  Message message = [&]() -> Message {
    switch (tag) {
      case 'B':
        return parse_begin(reader);
      case 'C':
        return parse_commit(reader);
      case 'R':
        return parse_relation(reader);
      case 'I':
        return parse_row_change(reader, Op::kInsert, old_cells_, new_cells_);
      case 'U':
        return parse_row_change(reader, Op::kUpdate, old_cells_, new_cells_);
      case 'D':
        return parse_row_change(reader, Op::kDelete, old_cells_, new_cells_);
      case 'T':
        return parse_truncate(reader);
      case 'M':
        return parse_logical_message(reader);
      case 'O':
        return ReplicationOrigin{Lsn(reader.read<uint64_t>()), std::string(reader.take_terminated())};
      // 'A' aborts a transaction that was streamed while it ran. We ask for none, but version 18 can send it.
      case 'Y':
      case 'A':
        reader.take(reader.rest().size());
        return Ignored();
      default:
        reader.invalidate();
        return Ignored();
    }
  }();
  if (!reader.ok() || !reader.rest().empty()) {
    return base::fail("PostgreSQL sent a replication message of type {:#04x} that cannot be read",
                      static_cast<uint8_t>(tag));
  }
  return message;
}

}  // namespace connectors::postgres
