#include "sinks/clickhouse/value_decoder.h"

#include <algorithm>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/date_time.h"
#include "sinks/clickhouse/decimal.h"
#include "sinks/clickhouse/quoting.h"
#include "sinks/clickhouse/text_form.h"

namespace sinks::clickhouse {
namespace {

using base::ByteReader;
using Scalar = ColumnType::Scalar;

size_t take_length(ByteReader& in) {
  size_t length = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = in.read<uint8_t>();
    length |= size_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return length;
  }
  in.invalidate();
  return 0;
}

std::string_view take_scalar(ByteReader& in, const ColumnType& type) {
  const size_t width = type.width();
  return width == 0 ? take_binary_string(in) : in.take(width);
}

/// Calls `visit` with the bytes of each element of an array, or with nothing for a NULL.
void take_elements(ByteReader& in, const ColumnType& type, const auto& visit) {
  for (size_t left = take_length(in); left > 0 && in.ok(); --left)
    visit(in.read<uint8_t>() != 0 ? std::nullopt : std::optional(take_scalar(in, type)));
}

template <typename Number>
Number load_little_endian(std::string_view bytes) {
  Number number;
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

std::string hex_of(std::string_view bytes) {
  std::string digits;
  base::append_hex(digits, bytes);
  return digits;
}

std::string date_text(int64_t days) {
  const schemas::Date date = schemas::Date::from_epoch_days(days);
  return fmt::format("{:04}-{:02}-{:02}", date.year, date.month, date.day);
}

std::string date_time_text(int64_t micros) {
  using schemas::kMicrosPerDay;
  const int64_t rest = micros % kMicrosPerDay;
  const int64_t time = rest < 0 ? rest + kMicrosPerDay : rest;
  return fmt::format("{} {:02}:{:02}:{:02}.{:06}", date_text(micros / kMicrosPerDay - (rest < 0 ? 1 : 0)),
                     time / schemas::kMicrosPerHour, time / schemas::kMicrosPerMinute % 60,
                     time / schemas::kMicrosPerSecond % 60, time % schemas::kMicrosPerSecond);
}

std::string uuid_text(std::string bytes) {
  std::reverse(bytes.begin(), bytes.begin() + 8);
  std::reverse(bytes.begin() + 8, bytes.end());
  std::string text = hex_of(bytes);
  for (const size_t at : {8, 13, 18, 23}) text.insert(at, 1, '-');
  return text;
}

/// As ClickHouse reads it.
std::string scalar_text(const ColumnType& type, std::string_view bytes) {
  switch (type.scalar) {
    case Scalar::kString:
    case Scalar::kPrinted:
    case Scalar::kBytes:
    case Scalar::kLabel:
      break;
    case Scalar::kBool:
      return bytes.front() != 0 ? "t" : "f";
    case Scalar::kInt16:
      return std::to_string(load_little_endian<int16_t>(bytes));
    case Scalar::kInt32:
      return std::to_string(load_little_endian<int32_t>(bytes));
    case Scalar::kInt64:
      return std::to_string(load_little_endian<int64_t>(bytes));
    case Scalar::kFloat32:
      return fmt::format("{}", load_little_endian<float>(bytes));
    case Scalar::kFloat64:
      return fmt::format("{}", load_little_endian<double>(bytes));
    case Scalar::kDecimal:
    case Scalar::kMoney:
      return decimal_text(bytes, type.scale);
    case Scalar::kDate:
      return date_text(load_little_endian<int32_t>(bytes));
    case Scalar::kDateTime:
      return date_time_text(load_little_endian<int64_t>(bytes));
    case Scalar::kUuid:
      return uuid_text(std::string(bytes));
  }
  return std::string(bytes);
}

std::string postgres_scalar(const ColumnType& type, std::string_view bytes) {
  if (type.scalar == Scalar::kBytes) return "\\x" + hex_of(bytes);
  // A timestamp without a time zone ignores one.
  return type.scalar == Scalar::kDateTime ? scalar_text(type, bytes) + "+00" : scalar_text(type, bytes);
}

std::string sql_scalar(const ColumnType& type, std::string_view bytes) {
  if (type.width() == 0) return quote_string(bytes);
  if (type.scalar == Scalar::kBool) return bytes.front() != 0 ? "true" : "false";
  // The server does not always read a float's digits as the nearest value.
  if (type.is_float()) return fmt::format("reinterpretAs{}(unhex('{}'))", type.scalar_name(), hex_of(bytes));
  return fmt::format("CAST('{}' AS {})", scalar_text(type, bytes), type.scalar_name());
}

}  // namespace

std::string_view take_binary_string(ByteReader& in) { return in.take(take_length(in)); }

std::string_view take_value(ByteReader& in, const ColumnType& type) {
  const std::string_view start = in.rest();
  const bool is_null = type.is_nullable && in.read<uint8_t>() != 0;
  if (type.is_array()) {
    take_elements(in, type, [](std::optional<std::string_view> /*element*/) {});
  } else if (!is_null) {
    take_scalar(in, type);
  }
  return start.substr(0, start.size() - in.rest().size());
}

std::optional<std::string> postgres_text(const ColumnType& type, std::string_view value) {
  if (is_null_value(type, value)) return std::nullopt;
  ByteReader in(value.substr(type.is_nullable ? 1 : 0));
  if (!type.is_array()) return postgres_scalar(type, take_scalar(in, type));
  std::string text = "{";
  take_elements(in, type, [&](std::optional<std::string_view> element) {
    if (text.size() > 1) text += type.array_delimiter;
    if (element) return append_element(text, postgres_scalar(type, *element), type.array_delimiter);
    text += "NULL";
  });
  return text + '}';
}

std::string sql_value(const ColumnType& type, std::string_view value) {
  ByteReader in(value.substr(type.is_nullable ? 1 : 0));
  if (!type.is_array()) return is_null_value(type, value) ? "NULL" : sql_scalar(type, take_scalar(in, type));
  std::vector<std::string> elements;
  take_elements(in, type, [&](std::optional<std::string_view> element) {
    elements.push_back(element ? sql_scalar(type, *element) : "NULL");
  });
  return fmt::format("[{}]", base::join(elements, ", "));
}

}  // namespace sinks::clickhouse
