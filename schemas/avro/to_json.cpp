#include "schemas/avro/to_json.h"

#include <algorithm>
#include <array>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "schemas/avro/from_json.h"
#include "schemas/avro/names.h"
#include "schemas/avro/numbers.h"
#include "schemas/date_time.h"

namespace schemas::avro {
namespace {

constexpr int64_t kSecondsPerDay = 86400;
constexpr size_t kUuidBytes = 16;

struct TimeType {
  std::string_view name;
  Kind kind = Kind::kLong;
  int64_t per_second = 0;
  bool has_date = true;
  std::string_view zone;
};

constexpr std::array kTimeTypes = {
    TimeType{"time-millis", Kind::kInt, 1000, false},
    TimeType{"time-micros", Kind::kLong, 1'000'000, false},
    TimeType{"timestamp-millis", Kind::kLong, 1000, true, "Z"},
    TimeType{"timestamp-micros", Kind::kLong, 1'000'000, true, "Z"},
    TimeType{"timestamp-nanos", Kind::kLong, 1'000'000'000, true, "Z"},
    TimeType{"local-timestamp-millis", Kind::kLong, 1000},
    TimeType{"local-timestamp-micros", Kind::kLong, 1'000'000},
    TimeType{"local-timestamp-nanos", Kind::kLong, 1'000'000'000},
};

/// The quotient is rounded down, so that the remainder is never negative.
std::pair<int64_t, int64_t> divide_down(int64_t number, int64_t divisor) {
  const int64_t rest = number % divisor;
  return {number / divisor - (rest < 0 ? 1 : 0), rest + (rest < 0 ? divisor : 0)};
}

std::string iso_date(int64_t days) {
  const Date date = Date::from_epoch_days(days);
  const std::string_view sign = date.year < 0 ? "-" : date.year > 9999 ? "+" : "";
  return fmt::format("{}{:04}-{:02}-{:02}", sign, std::abs(date.year), date.month, date.day);
}

/// Empty if the number is no such time.
std::string iso_time(const TimeType& type, int64_t count) {
  const auto [seconds, ticks] = divide_down(count, type.per_second);
  const auto [days, clock] = divide_down(seconds, kSecondsPerDay);
  if (!type.has_date && days != 0) return "";
  std::string fraction = std::to_string(type.per_second + ticks);
  fraction.front() = '.';
  fraction.resize(ticks == 0 ? 0 : fraction.find_last_not_of('0') + 1);
  return fmt::format("{}{:02}:{:02}:{:02}{}{}", type.has_date ? iso_date(days) + "T" : "", clock / 3600,
                     clock / 60 % 60, clock % 60, fraction, type.zone);
}

std::string decimal_text(std::string_view bytes, size_t scale) {
  std::string text = unscaled_text(bytes);
  if (scale == 0) return text;
  const size_t sign = text.starts_with('-') ? 1 : 0;
  if (text.size() - sign <= scale) text.insert(sign, scale + 1 + sign - text.size(), '0');
  return text.insert(text.size() - scale, 1, '.');
}

}  // namespace

void JsonPrinter::refuse(std::string reason) {
  if (in_.ok()) fault_ = std::move(reason);
  in_.invalidate();
}

base::Result<> JsonPrinter::finish() const {
  if (!fault_.empty()) return base::fail("{}", fault_);
  if (in_.ok() && in_.rest().empty()) return {};
  return base::fail("its bytes do not fit the schema");
}

void JsonPrinter::print(const Type& type, int depth) {
  if (depth > kMaxValueDepth) refuse(fmt::format("it nests more than {} deep", kMaxValueDepth));
  if (out_.size() > limit_) refuse(fmt::format("its JSON would be more than {} times its size", kMaxJsonGrowth));
  if (!in_.ok()) return;
  switch (type.kind) {
    case Kind::kNull:
      return void(out_ += "null");
    case Kind::kBoolean: {
      const auto byte = in_.read<uint8_t>();
      if (byte > 1) in_.invalidate();
      return void(out_ += byte == 1 ? "true" : "false");
    }
    case Kind::kInt:
    case Kind::kLong:
      return print_integer(type);
    case Kind::kFloat:
      return print_float(float_text(in_.read_float()));
    case Kind::kDouble:
      return print_float(float_text(in_.read_double()));
    case Kind::kBytes:
      return print_bytes(type, in_.read_bytes());
    case Kind::kFixed:
      return print_bytes(type, in_.take(type.size));
    case Kind::kString:
      return print_string(in_.read_bytes());
    case Kind::kEnum: {
      const size_t symbol = in_.read_index(type.symbols.size());
      return in_.ok() ? print_string(type.symbols[symbol]) : void();
    }
    case Kind::kUnion: {
      const size_t branch = in_.read_index(type.branches.size());
      return in_.ok() ? print(*type.branches[branch], depth) : void();
    }
    case Kind::kRecord:
      return print_record(type, depth + 1);
    case Kind::kArray:
    case Kind::kMap:
      return print_items(type, depth + 1);
  }
}

void JsonPrinter::print_integer(const Type& type) {
  const int64_t number = in_.read_long();
  if (type.kind == Kind::kInt && !std::in_range<int32_t>(number)) return in_.invalidate();
  if (!style_.shows_logical_types || type.logical_type.empty()) return base::append_number(out_, number);
  if (type.kind == Kind::kInt && type.logical_type == "date") return print_string(iso_date(number));
  const auto* time = std::ranges::find(kTimeTypes, type.logical_type, &TimeType::name);
  const std::string text = time != kTimeTypes.end() && time->kind == type.kind ? iso_time(*time, number) : "";
  text.empty() ? base::append_number(out_, number) : print_string(text);
}

void JsonPrinter::print_float(const std::string& text) {
  if (style_.append_float != nullptr) return style_.append_float(out_, text);
  text.back() > '9' ? print_string(text) : void(out_ += text);
}

void JsonPrinter::print_bytes(const Type& type, std::string_view bytes) {
  if (style_.shows_logical_types && type.logical_type == "decimal") {
    if (bytes.size() > kMaxDecimalBytes || static_cast<size_t>(type.scale) > 3 * kMaxDecimalBytes)
      return refuse(fmt::format("it has a decimal of more than {} bytes", kMaxDecimalBytes));
    return void(out_ += decimal_text(bytes, type.scale));
  }
  out_ += '"';
  if (style_.shows_logical_types && type.logical_type == "uuid" && type.size == kUuidBytes && in_.ok()) {
    for (const size_t size : {4, 2, 2, 2, 6}) {
      if (bytes.size() < kUuidBytes) out_ += '-';
      base::append_hex(out_, bytes.substr(0, size));
      bytes.remove_prefix(size);
    }
  } else {
    base::append_base64(out_, bytes);
  }
  out_ += '"';
}

void JsonPrinter::print_string(std::string_view text) {
  if (!base::is_utf8(text)) return refuse("it has a string that is not UTF-8");
  style_.append_string != nullptr ? style_.append_string(out_, text) : base::append_json_string(out_, text);
}

void JsonPrinter::print_record(const Type& type, int depth) {
  const bool is_pair = !style_.shows_logical_types && type.name == kMapEntryName;
  out_ += is_pair ? '[' : '{';
  for (const Field& field : type.fields) {
    if (!in_.ok()) return;
    if (&field != type.fields.data()) out_ += ',';
    if (!is_pair) {
      print_string(style_.shows_logical_types ? field.name : label_of(field));
      out_ += ':';
    }
    print(*field.type, depth);
  }
  out_ += is_pair ? ']' : '}';
}

void JsonPrinter::print_items(const Type& type, int depth) {
  const bool is_map = type.kind == Kind::kMap;
  out_ += is_map ? '{' : '[';
  const size_t start = out_.size();
  for (uint64_t left = in_.read_block_count(); left > 0 && in_.ok();
       left = left > 1 ? left - 1 : in_.read_block_count()) {
    if (out_.size() > start) out_ += ',';
    if (is_map) {
      print_string(in_.read_bytes());
      out_ += ':';
    }
    print(*type.element, depth);
  }
  out_ += is_map ? '}' : ']';
}

base::Result<> append_json(std::string& out, const Type& type, std::string_view bytes, const JsonStyle& style) {
  JsonPrinter printer(bytes, out, style);
  printer.print(type);
  return printer.finish();
}

}  // namespace schemas::avro
