#include "sinks/redis/row_encoder.h"

#include "base/config/units.h"
#include "base/text/encoding.h"
#include "sinks/keyed/key_text.h"

namespace sinks::redis {
namespace {

using base::Json;
using schemas::Row;
using schemas::ValueKind;

}  // namespace

RowEncoder::RowEncoder(keyed::Copy copy)
    : copy_(std::move(copy)),
      settings_(Settings::of(copy_.layout)),
      can_share_names_(!settings_.names_whole_key(copy_.shape) ||
                       (settings_.mode == Mode::kInvalidate && settings_.pattern.columns.size() > 1)),
      encoder_(copy_.shape, "", "") {}

const schemas::Column* RowEncoder::null_in_name(Row row) const {
  for (const size_t column : settings_.pattern.columns) {
    if (row[column].is_null()) return &copy_.shape.columns[column];
  }
  return nullptr;
}

std::string_view RowEncoder::text_of(Row row, size_t column) {
  const schemas::Column& type = copy_.shape.columns[column];
  const bool is_converted = type.array_delimiter != 0 || type.kind == ValueKind::kBool ||
                            type.kind == ValueKind::kBytes || type.kind == ValueKind::kTimestamp ||
                            type.kind == ValueKind::kTimestampTz;
  if (!is_converted) return row[column].text;
  text_.clear();
  schemas::append_json_value(text_, type, row[column].text, scratch_);
  return text_.starts_with('"') ? std::string_view(text_).substr(1, text_.size() - 2) : text_;
}

std::string_view RowEncoder::name(Row row) {
  const NamePattern& pattern = settings_.pattern;
  name_ = pattern.fixed.front();
  for (size_t place = 0; place < pattern.columns.size(); ++place) {
    const std::string_view text = text_of(row, pattern.columns[place]);
    // An application that names its keys itself knows nothing of our escapes.
    settings_.mode == Mode::kInvalidate ? void(name_ += text) : pattern.append_escaped(name_, place, text);
    name_ += pattern.fixed[place + 1];
  }
  return name_;
}

std::string_view RowEncoder::row_id(Row row) {
  row_id_.clear();
  for (const size_t column : copy_.shape.key) {
    if (column != copy_.shape.key.front()) row_id_ += ':';
    append_escaped(row_id_, text_of(row, column));
  }
  return row_id_;
}

std::string_view RowEncoder::value(Row row) {
  value_.clear();
  encoder_.append_row(value_, row);
  return value_;
}

std::string_view RowEncoder::key(Row row) {
  key_.clear();
  encoder_.append_key(key_, row);
  return key_;
}

keyed::Entry RowEncoder::entry(std::string name, std::string_view value) const {
  const schemas::TableSchema& shape = copy_.shape;
  const Json row = Json::parse(value).value_or(Json());
  keyed::Entry entry{std::move(name)};
  size_t members = 0;
  for (const schemas::Column& column : shape.columns) {
    // A value that was written before a column was added lacks it.
    const Json& member = row[column.name];
    members += row.has(column.name) ? 1 : 0;
    entry.cells.push_back(member.is_null() ? std::nullopt : std::optional(member.dump()));
  }
  if (members != row.keys().size()) entry.cells.front() = "other members";
  for (const size_t column : shape.key) {
    std::optional<std::string> text = keyed::key_text(shape.columns[column], row[shape.columns[column].name]);
    if (text) entry.key.push_back(*std::move(text));
  }
  if (entry.key.size() != shape.key.size()) entry.key.clear();
  return entry;
}

bool RowEncoder::is_row_named(std::string_view name, std::string_view value) const {
  const NamePattern& pattern = settings_.pattern;
  const Json row = Json::parse(value).value_or(Json());
  std::string expected = pattern.fixed.front();
  for (size_t place = 0; place < pattern.columns.size(); ++place) {
    const Json& member = row[copy_.shape.columns[pattern.columns[place]].name];
    if (member.is_null()) return false;
    pattern.append_escaped(expected, place, member.type() == Json::Type::kArray ? member.dump() : member.text());
    expected += pattern.fixed[place + 1];
  }
  return expected == name;
}

base::Failure null_name_error() {
  return base::fail("it is NULL, so the row has no key in Redis")
      .fix("leave such rows out with `where`, or take the column out of `key`");
}

base::Failure long_value_error(size_t bytes) {
  return base::fail("the row is {} as JSON, and Redis takes {}", base::size_text(bytes),
                    base::size_text(RowEncoder::kMaxValueBytes));
}

}  // namespace sinks::redis
