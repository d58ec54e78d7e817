#include "connectors/row_store/row_versions.h"

#include "base/byte_writer.h"
#include "base/bytes.h"

namespace connectors {
namespace {

using schemas::Cell;
using schemas::Position;

constexpr char kRowFormat = 1;
constexpr int kBitsPerByte = 7;
constexpr uint8_t kMore = 0x80;
/// A cell starts with one of the first two, or with its size plus the third.
constexpr uint64_t kUnknown = 0;
constexpr uint64_t kNull = 1;
constexpr uint64_t kFirstSize = 2;

void append_varint(base::ByteWriter& out, uint64_t value) {
  for (; value >= kMore; value >>= kBitsPerByte) out += static_cast<char>(value | kMore);
  out += static_cast<char>(value);
}

size_t varint_size(uint64_t value) { return (std::bit_width(value | 1) + kBitsPerByte - 1) / kBitsPerByte; }

uint64_t read_varint(base::ByteReader& reader) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += kBitsPerByte) {
    const auto byte = reader.read<uint8_t>();
    value |= uint64_t{static_cast<uint8_t>(byte & ~kMore)} << shift;
    if (byte < kMore) break;
  }
  return value;
}

uint64_t head_of(const Cell& cell) {
  return !cell.known() ? kUnknown : cell.is_null() ? kNull : cell.text.size() + kFirstSize;
}

/// Calls `visit` with each version and its bytes, until it returns false.
void for_each_version(std::string_view value, auto visit) {
  base::ByteReader reader(value);
  if (reader.read<char>() != kRowFormat) return;
  while (!reader.rest().empty()) {
    const std::string_view start = reader.rest();
    RowVersion version;
    version.position.generation = read_varint(reader);
    version.position.lsn.value = read_varint(reader);
    version.position.ordinal = read_varint(reader);
    version.position.sub = read_varint(reader);
    version.schema_version = static_cast<int32_t>(read_varint(reader));
    version.cells = reader.take(read_varint(reader));
    if (!reader.ok() || !visit(version, start.substr(0, start.size() - reader.rest().size()))) return;
  }
}

}  // namespace

std::optional<RowVersion> version_before(std::string_view value, Position position) {
  std::optional<RowVersion> found;
  for_each_version(value, [&](const RowVersion& version, std::string_view) {
    if (version.position < position) found = version;
    return !found;
  });
  return found;
}

bool decode_cells(const RowVersion& version, std::vector<Cell>& cells) {
  cells.clear();
  base::ByteReader reader(version.cells);
  while (!reader.rest().empty()) {
    const uint64_t head = read_varint(reader);
    cells.push_back(head == kUnknown ? Cell()
                    : head == kNull  ? Cell::null()
                                     : Cell::of(reader.take(head - kFirstSize)));
  }
  return reader.ok();
}

void add_version(std::string& bytes, std::string_view value, Position position, int32_t schema_version,
                 schemas::Row row, const VersionBounds& bounds) {
  constexpr size_t kHeadBytes = 48;
  uint64_t size = 0;
  for (const Cell& cell : row) size += varint_size(head_of(cell)) + cell.text.size();
  bytes.reserve(bytes.size() + kHeadBytes + size + value.size());
  base::ByteWriter out(bytes);
  out += kRowFormat;
  for (const uint64_t field : {uint64_t{position.generation}, position.lsn.value, position.ordinal,
                               uint64_t{position.sub}, static_cast<uint64_t>(row.empty() ? 0 : schema_version), size}) {
    append_varint(out, field);
  }
  for (const Cell& cell : row) {
    append_varint(out, head_of(cell));
    out += cell.text;
  }
  for_each_version(value, [&](const RowVersion& version, std::string_view encoded) {
    if (version.position >= std::min(position, bounds.sealed)) return true;
    const bool settled = version.position < bounds.durable;
    if (!settled || version.schema_version != 0) out += encoded;
    return !settled;
  });
}

std::string_view live_versions(std::string_view value, Position durable, Position floor) {
  size_t size = 0;
  for_each_version(value, [&](const RowVersion& version, std::string_view bytes) {
    const bool settled = version.position < durable;
    if (version.position < floor || (settled && version.schema_version == 0)) return false;
    size = bytes.end() - value.begin();
    return !settled;
  });
  return value.substr(0, size);
}

}  // namespace connectors
