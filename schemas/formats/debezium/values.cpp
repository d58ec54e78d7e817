#include "schemas/formats/debezium/values.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <tuple>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/formats/debezium/java_text.h"
#include "schemas/formats/debezium/structures.h"
#include "schemas/formats/debezium/times.h"

namespace schemas::debezium {
namespace {

using Kind = Type::Kind;

void append_as_double(std::string& out, const std::string& decimal) {
  const std::string shortest = fmt::format("{}", std::strtod(decimal.c_str(), nullptr));
  append_float(out, shortest == "nan"    ? "NaN"
                    : shortest == "inf"  ? "Infinity"
                    : shortest == "-inf" ? "-Infinity"
                                         : shortest);
}

void append_decimal(std::string& out, const Type& type, Format::Decimals mode, std::string_view text) {
  const std::string decimal = plain_decimal(type, text);
  if (mode == Format::Decimals::kDouble) return append_as_double(out, decimal);
  const bool finite = !decimal.empty() && decimal.back() <= '9';
  if (mode == Format::Decimals::kString) {
    return append_string(out, finite               ? decimal
                              : text == "NaN"      ? "NAN"
                              : text == "Infinity" ? "POSITIVE_INFINITY"
                                                   : "NEGATIVE_INFINITY");
  }
  if (!finite) return void(out += "null");
  if (type.kind == Kind::kMoney) return append_unscaled(out, decimal, kMoneyScale);
  if (type.size) return append_unscaled(out, decimal, type.scale);
  const size_t point = decimal.find('.');
  const auto scale = static_cast<int32_t>(point == std::string::npos ? 0 : decimal.find_last_not_of('0') - point);
  out += R"({"scale":)";
  base::append_number(out, scale);
  out += R"(,"value":)";
  append_unscaled(out, decimal, scale);
  out += '}';
}

void append_bits(std::string& out, const Type& type, std::string_view text) {
  if (type.size == 1) return void(out += text == "1" ? "true" : "false");
  std::string bytes((text.size() + 7) / 8, '\0');
  size_t bit = 0;
  for (const char digit : text | std::views::reverse) {
    if (digit == '1') bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | 1 << bit % 8);
    ++bit;
  }
  append_quoted_base64(out, std::string_view(bytes).substr(0, bytes.find_last_not_of('\0') + 1));
}

void append_scalar(std::string& out, const Type& type, const Format& format, std::string_view text) {
  switch (type.kind) {
    case Kind::kBool:
      return void(out += text == "t" ? "true" : "false");
    case Kind::kInt16:
    case Kind::kInt32:
    case Kind::kInt64:
      return void(out += text);
    case Kind::kFloat:
    case Kind::kDouble:
      return append_float(out, text);
    case Kind::kNumeric:
    case Kind::kMoney:
      return append_decimal(out, type, format.decimals, text);
    case Kind::kHstore:
      return append_hstore(out, format.hstores, text);
    case Kind::kUnknown:
      return append_binary(out, format, text);
    case Kind::kBytes: {
      std::string bytes;
      std::ignore = base::append_from_hex(bytes, text.substr(std::min<size_t>(2, text.size())));
      return append_binary(out, format, bytes);
    }
    case Kind::kBits:
      return append_bits(out, type, text);
    case Kind::kGeometry:
    case Kind::kGeography:
      return append_geometry(out, text);
    default:
      break;
  }
  if (type.kind >= Kind::kVector) return append_vector(out, type.kind, text);
  if (type.kind >= Kind::kPoint) return append_shape(out, type.kind, text);
  if (type.kind < Kind::kDate) return append_string(out, text);
  if (!append_temporal(out, type, format, text)) out += "null";
}

void append_array(std::string& out, const Type& type, const Format& format, std::string_view text) {
  // Bounds that do not start at 1 come first, and are lost.
  text.remove_prefix(std::min(text.find('{'), text.size()));
  if (text.empty() || text.starts_with("{{") || type.kind == Kind::kBits) return void(out += "null");
  const std::string_view ends = type.kind == Kind::kGeometry || type.kind == Kind::kGeography ? ":}" : ",}";
  out += '[';
  for (text.remove_prefix(1); text.size() > 1; text.remove_prefix(std::min<size_t>(1, text.size()))) {
    if (out.back() != '[') out += ',';
    const std::optional<std::string> element = take_element(text, ends);
    element ? append_scalar(out, type, format, *element) : void(out += "null");
  }
  out += ']';
}

}  // namespace

std::string plain_decimal(const Type& type, std::string_view text) {
  std::string decimal(text);
  if (type.kind == Kind::kMoney) std::erase_if(decimal, [](char letter) { return letter == '$' || letter == ','; });
  const int32_t scale = type.kind == Kind::kMoney ? kMoneyScale : type.scale;
  if (scale <= 0 || decimal.empty() || decimal.back() > '9') return decimal;
  if (!decimal.contains('.')) decimal += '.';
  decimal.resize(decimal.find('.') + 1 + scale, '0');
  return decimal;
}

void append_binary(std::string& out, const Format& format, std::string_view bytes) {
  const size_t start = out.size();
  if (format.binaries == Format::Binaries::kHex) {
    out += '"';
    base::append_hex(out, bytes);
    out += '"';
    return;
  }
  append_quoted_base64(out, bytes);
  if (format.binaries != Format::Binaries::kBase64UrlSafe) return;
  for (char& letter : out | std::views::drop(start)) letter = letter == '+' ? '-' : letter == '/' ? '_' : letter;
}

void append_value(std::string& out, const Type& type, const Format& format, std::string_view text) {
  type.array ? append_array(out, type, format, text) : append_scalar(out, type, format, text);
}

}  // namespace schemas::debezium
