#pragma once

#include "schemas/avro/binary.h"
#include "schemas/avro/schema.h"

/// Turns Avro's binary encoding into JSON. A union gives its branch's value, bytes are in base64, and an enum is its
/// symbol. NaN and the infinities are strings.
namespace schemas::avro {

/// How deep a value may nest.
inline constexpr int kMaxValueDepth = 200;
/// Nulls and empty records take no bytes, so a few bytes could ask for any amount of JSON. A value may have this much,
/// and kMaxJsonGrowth times its own size.
inline constexpr size_t kFreeJsonBytes = 4 << 20;
inline constexpr size_t kMaxJsonGrowth = 100;
/// Of a decimal. Its digits take time that grows with the square of this.
inline constexpr size_t kMaxDecimalBytes = 1024;

struct JsonStyle {
  /// A decimal is then a number, and a date or a time is in ISO 8601. Otherwise the value is the JSON that
  /// JsonConverter was given.
  bool shows_logical_types = false;
  /// Null for the usual spelling, here and below.
  void (*append_string)(std::string& out, std::string_view text) = nullptr;
  /// It is given PostgreSQL's text.
  void (*append_float)(std::string& out, std::string_view text) = nullptr;
};

/// Reads values one after another. For untrusted bytes.
class JsonPrinter {
 public:
  /// `bytes` and `out` must outlive it.
  JsonPrinter(std::string_view bytes, std::string& out, const JsonStyle& style)
      : in_(bytes), out_(out), style_(style), limit_(out.size() + kFreeJsonBytes + kMaxJsonGrowth * bytes.size()) {}

  /// Appends the next value. It does nothing after a fault.
  void print(const Type& type) { print(type, 0); }
  /// For a caller that reads some of the values itself.
  [[nodiscard]] BinaryReader& in() { return in_; }
  /// Fails after a fault, and if bytes are left over.
  base::Result<> finish() const;

 private:
  void print(const Type& type, int depth);
  void print_integer(const Type& type);
  void print_float(const std::string& text);
  void print_bytes(const Type& type, std::string_view bytes);
  void print_string(std::string_view text);
  void print_record(const Type& type, int depth);
  void print_items(const Type& type, int depth);
  void refuse(std::string reason);

  BinaryReader in_;
  std::string& out_;
  JsonStyle style_;
  size_t limit_;
  std::string fault_;
};

/// `bytes` are one whole value, without a frame. After a failure, `out` may have some of it.
base::Result<> append_json(std::string& out, const Type& type, std::string_view bytes, const JsonStyle& style);

}  // namespace schemas::avro
