#include "sinks/clickhouse/insert_plan.h"

#include "sinks/clickhouse/quoting.h"

namespace sinks::clickhouse {
namespace {

/// No less than the rows take, unless they have wide decimals or arrays. Pages that stay unused cost nothing.
size_t expected_bytes(std::span<const keyed::Write> writes) {
  constexpr size_t kPerValue = 10;
  size_t bytes = 0;
  for (const keyed::Write& write : writes) {
    bytes += kPerValue;
    for (const schemas::Cell& cell : write.row) bytes += kPerValue + cell.text.size();
  }
  return bytes;
}

}  // namespace

InsertPlan::InsertPlan(const std::string& database, const keyed::Copy& copy)
    : table_(StoredTable::of(copy)),
      sql_(fmt::format("INSERT INTO {} ({}, _version, _deleted)", quote_table(database, table_.name),
                       table_.column_list())) {
  std::vector<std::pair<std::string, std::string>> parts;
  for (const StoredColumn& column : table_.columns) {
    for (auto& part : column.parts()) parts.push_back(std::move(part));
  }
  parts.insert(parts.end(), {{"_version", "UInt64"}, {"_deleted", "UInt8"}});
  base::ByteWriter out(header_);
  append_length(out, parts.size());
  for (const auto& [name, type] : parts) append_binary_string(out, name);
  for (const auto& [name, type] : parts) append_binary_string(out, type);
}

std::optional<size_t> InsertPlan::append_row(base::ByteWriter& out, const keyed::Write& write, bool removes,
                                             ValueEncoder& encoder) const {
  for (size_t at = 0; at < table_.columns.size(); ++at) {
    const StoredColumn& column = table_.columns[at];
    if (!encoder.append(out, column.type, removes && !column.is_sorted_by ? schemas::Cell::null() : write.row[at]))
      return at;
  }
  append_little_endian(out, write.version);
  out += removes ? '\1' : '\0';
  return std::nullopt;
}

InsertPlan::Encoded InsertPlan::encode(std::span<const keyed::Write> writes, ValueEncoder& encoder,
                                       std::vector<keyed::Rejection>& rejections) const {
  Encoded encoded;
  std::string& body = encoded.body;
  body.reserve(header_.size() + expected_bytes(writes));
  body += header_;
  const auto try_append = [&](const keyed::Write& write, bool removes) {
    const size_t start = body.size();
    std::optional<size_t> misfit;
    {
      base::ByteWriter out(body);
      misfit = append_row(out, write, removes, encoder);
    }
    if (misfit) body.resize(start);
    if (!misfit) encoded.highest_version = write.version;
    return misfit;
  };
  for (const keyed::Write& write : writes) {
    const std::optional<size_t> misfit = try_append(write, write.removes);
    if (!misfit || write.removes) continue;
    const StoredColumn& column = table_.columns[*misfit];
    rejections.push_back({&write, column.shown_name, encoder.misfit(column.type, write.row[*misfit])});
    try_append(write, true);
  }
  if (body.size() == header_.size()) body.clear();
  return encoded;
}

}  // namespace sinks::clickhouse
