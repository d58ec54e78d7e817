#include "sinks/clickhouse/value_encoder.h"

#include <algorithm>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/date_time.h"
#include "sinks/clickhouse/decimal.h"
#include "sinks/clickhouse/text_form.h"

namespace sinks::clickhouse {
namespace {

using base::ByteWriter;
using Scalar = ColumnType::Scalar;

template <typename Number>
bool append_parsed(ByteWriter& out, std::string_view text) {
  const std::optional<Number> number = base::parse_number<Number>(text);
  if (number) append_little_endian(out, *number);
  return number.has_value();
}

}  // namespace

void append_length(ByteWriter& out, size_t length) {
  for (; length >= 0x80; length >>= 7) out += static_cast<char>(length | 0x80);
  out += static_cast<char>(length);
}

void append_binary_string(ByteWriter& out, std::string_view text) {
  append_length(out, text.size());
  out += text;
}

bool ValueEncoder::append(ByteWriter& out, const ColumnType& type, const schemas::Cell& cell) {
  if (cell.state != schemas::Cell::State::kText) {
    out += '\1';
    if (type.is_array()) append_length(out, 0);
    return type.is_nullable && cell.is_null();
  }
  if (type.is_nullable) out += '\0';
  return type.is_array() ? append_array(out, type, cell.text) : append_scalar(out, type, cell.text);
}

base::Result<std::string> ValueEncoder::encode(const ColumnType& type, const schemas::Cell& cell) {
  std::string bytes;
  if (ByteWriter out(bytes); !append(out, type, cell)) return base::Failure(misfit(type, cell));
  return bytes;
}

bool ValueEncoder::append_scalar(ByteWriter& out, const ColumnType& type, std::string_view text) {
  switch (type.scalar) {
    case Scalar::kString:
    case Scalar::kLabel:
      append_binary_string(out, text);
      return true;
    case Scalar::kPrinted:
      bytes_.clear();
      append_postgres_form(bytes_, text, type.prints_times, type.printed_delimiter, element_);
      append_binary_string(out, bytes_);
      return true;
    case Scalar::kBytes:
      bytes_.clear();
      if (!text.starts_with("\\x") || !base::append_from_hex(bytes_, text.substr(2))) return false;
      append_binary_string(out, bytes_);
      return true;
    case Scalar::kBool:
      out += text == "t" ? '\1' : '\0';
      return text == "t" || text == "f";
    case Scalar::kInt16:
      return append_parsed<int16_t>(out, text);
    case Scalar::kInt32:
      return append_parsed<int32_t>(out, text);
    case Scalar::kInt64:
      return append_parsed<int64_t>(out, text);
    case Scalar::kFloat32:
      return append_parsed<float>(out, text);
    case Scalar::kFloat64:
      return append_parsed<double>(out, text);
    case Scalar::kDecimal:
    case Scalar::kMoney:
      return encode_decimal(text, type.precision, type.scale, out.take(type.width()));
    case Scalar::kDate:
    case Scalar::kDateTime:
      return append_time(out, type, text);
    case Scalar::kUuid:
      return append_uuid(out, text);
  }
  return false;
}

bool ValueEncoder::append_time(ByteWriter& out, const ColumnType& type, std::string_view text) const {
  const std::optional<schemas::DateTime> parsed = schemas::DateTime::parse(text);
  const auto is_in_range = [&](const schemas::Date& date) {
    return date.year >= years_.first && date.year <= years_.last;
  };
  if (!parsed || !is_in_range(parsed->date)) return false;
  const int64_t days = parsed->date.epoch_days();
  if (type.scalar == Scalar::kDate) {
    append_little_endian(out, static_cast<int32_t>(days));
    return true;
  }
  const int64_t micros = parsed->time.micros - parsed->time.utc_offset.value_or(0);
  append_little_endian(out, days * schemas::kMicrosPerDay + micros);
  // In UTC it may be on another day.
  if (micros >= 0 && micros < schemas::kMicrosPerDay) return true;
  return is_in_range(schemas::Date::from_epoch_days(micros < 0 ? days - 1 : days + 1));
}

bool ValueEncoder::append_uuid(ByteWriter& out, std::string_view text) {
  char digits[32];
  if (text.size() != sizeof digits + 4 || std::ranges::count(text, '-') != 4) return false;
  std::ranges::remove_copy(text, digits, '-');
  bytes_.clear();
  if (!base::append_from_hex(bytes_, {digits, sizeof digits})) return false;
  // Each half is a little-endian number.
  std::reverse(bytes_.begin(), bytes_.begin() + 8);
  std::reverse(bytes_.begin() + 8, bytes_.end());
  out += bytes_;
  return true;
}

bool ValueEncoder::append_array(ByteWriter& out, const ColumnType& type, std::string_view text) {
  // One that does not count from 1 starts with its bounds.
  if (!text.starts_with('{') || !text.ends_with('}')) return false;
  text = text.substr(1, text.size() - 2);
  size_t count = 0;
  elements_.clear();
  for (ByteWriter elements(elements_); !text.empty(); ++count) {
    if (count > 0 && !text.starts_with(type.array_delimiter)) return false;
    text.remove_prefix(count > 0 ? 1 : 0);
    if (text.starts_with('{')) return false;
    const bool is_quoted = text.starts_with('"');
    if (is_quoted && !take_quoted_element(text, element_)) return false;
    const std::string_view element =
        is_quoted ? std::string_view(element_) : text.substr(0, text.find(type.array_delimiter));
    text.remove_prefix(is_quoted ? 0 : element.size());
    const bool is_null = !is_quoted && element == "NULL";
    elements += is_null ? '\1' : '\0';
    if (!is_null && !append_scalar(elements, type, element)) return false;
  }
  append_length(out, count);
  out += elements_;
  return true;
}

base::Error ValueEncoder::misfit(const ColumnType& type, const schemas::Cell& cell) const {
  constexpr size_t kShownBytes = 60;
  if (cell.state != schemas::Cell::State::kText) return base::fail("it has no value").error();
  std::string limit;
  if (type.is_array() && (cell.text.starts_with("{{") || cell.text.starts_with('['))) {
    limit = ", since its arrays have one dimension and count from 1";
  } else if (type.scalar == Scalar::kDate || type.scalar == Scalar::kDateTime) {
    limit = fmt::format(", since it has only the years {} to {}", years_.first, years_.last);
  }
  return base::fail("ClickHouse cannot hold {} as {}{}", base::abbreviate(cell.text, kShownBytes),
                    type.is_array() ? fmt::format("an array of {}", type.scalar_name()) : type.scalar_name(), limit)
      .fix("list the column under `as_text` in the sink's `clickhouse`")
      .error();
}

}  // namespace sinks::clickhouse
