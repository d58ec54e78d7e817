#include "rules/value.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text/encoding.h"
#include "base/text/text.h"

namespace rules {
namespace {

template <typename T>
std::optional<Value> wrap(std::optional<T> value) {
  return value ? std::optional<Value>(std::move(*value)) : std::nullopt;
}

std::optional<bool> parse_bool(std::string_view text) {
  constexpr std::array kTrue = {"t", "true", "y", "yes", "on", "1"};
  constexpr std::array kFalse = {"f", "false", "n", "no", "off", "0"};
  const std::string word = base::to_lower(text);
  if (std::ranges::count(kTrue, word) > 0) return true;
  return std::ranges::count(kFalse, word) > 0 ? std::optional(false) : std::nullopt;
}

template <typename Float>
std::optional<double> parse_float(std::string_view text) {
  return base::parse_number<Float>(text.substr(text.starts_with('+') ? 1 : 0));
}

std::optional<std::string> parse_uuid(std::string_view text) {
  std::string digits = base::to_lower(text);
  std::erase(digits, '-');
  if (digits.size() != 32 || digits.find_first_not_of("0123456789abcdef") != std::string::npos) return std::nullopt;
  for (const size_t at : {20, 16, 12, 8}) digits.insert(at, 1, '-');
  return digits;
}

std::optional<std::string> parse_bytes(std::string_view text) {
  std::string bytes;
  if (!text.starts_with("\\x") || !base::append_from_hex(bytes, text.substr(2))) return std::nullopt;
  return base::to_lower(text);
}

std::string float_text(Type type, double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return type == Type::kReal ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
}

}  // namespace

std::string_view type_name(Type type) {
  constexpr std::array kNames = {"text", "boolean",   "integer",     "numeric", "real",      "double precision",
                                 "date", "timestamp", "timestamptz", "text",    "character", "enum",
                                 "uuid", "bytea",     "json",        "other"};
  return kNames.at(static_cast<size_t>(type));
}

std::optional<Value> parse_value(Type type, std::string_view text) {
  const std::string_view bare = base::trim(text);
  switch (type) {
    case Type::kBool:
      return wrap(parse_bool(bare));
    case Type::kInteger:
      return bare.find_first_not_of("+-0123456789") == std::string::npos ? wrap(Decimal::parse(bare)) : std::nullopt;
    case Type::kNumeric:
      return wrap(Decimal::parse(bare));
    case Type::kReal:
      return wrap(parse_float<float>(bare));
    case Type::kDouble:
      return wrap(parse_float<double>(bare));
    case Type::kDate:
      return wrap(Timestamp::parse(bare, Timestamp::Parts::kDate));
    case Type::kTimestamp:
      return wrap(Timestamp::parse(bare, Timestamp::Parts::kDateAndTime));
    case Type::kTimestampTz:
      return wrap(Timestamp::parse(bare, Timestamp::Parts::kDateTimeAndZone));
    case Type::kUuid:
      return wrap(parse_uuid(text));
    case Type::kBytes:
      return wrap(parse_bytes(text));
    default:
      return std::string(text);
  }
}

std::string value_text(Type type, const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* decimal = std::get_if<Decimal>(&value)) return decimal->text();
  if (const auto* number = std::get_if<double>(&value)) return float_text(type, *number);
  if (const auto* timestamp = std::get_if<Timestamp>(&value)) return timestamp->text;
  const auto& text = std::get<std::string>(value);
  return type == Type::kPadded ? text.substr(0, text.find_last_not_of(' ') + 1) : text;
}

double as_double(const Value& number) {
  if (const auto* already = std::get_if<double>(&number)) return *already;
  const std::string text = std::get<Decimal>(number).text();
  if (const auto fitting = base::parse_number<double>(text)) return *fitting;
  const bool tiny = text.starts_with("0.") || text.starts_with("-0.");
  return std::copysign(tiny ? 0.0 : HUGE_VAL, text.starts_with('-') ? -1.0 : 1.0);
}

}  // namespace rules
