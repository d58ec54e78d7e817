#include "schemas/avro/from_json.h"

#include <simdjson.h>

#include <algorithm>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/avro/binary.h"
#include "schemas/avro/names.h"
#include "schemas/avro/numbers.h"

namespace schemas::avro {

namespace ondemand = simdjson::ondemand;

int64_t greatest_integer(const Type& type) {
  if (type.kind == Kind::kLong) return INT64_MAX;
  const std::string& shorter = type.properties["connect.type"].text();
  return shorter == "int8" ? INT8_MAX : shorter == "int16" ? INT16_MAX : INT32_MAX;
}

/// Each function gives false for a value that does not fit its type, or throws as simdjson does.
class JsonConverter::Walker {
 public:
  base::Result<> run(std::string& out, const Type& type, std::string_view json, std::span<const std::string> labels,
                     bool is_key) {
    out_ = &out;
    root_ = &type;
    labels_ = labels;
    is_key_ = is_key;
    field_ = nullptr;
    padded_.reserve(json.size() + simdjson::SIMDJSON_PADDING);
    padded_.assign(json);
    bool fits = false;
    try {
      ondemand::document document = parser_.iterate(padded_.data(), padded_.size(), padded_.capacity());
      fits = write(type, document.get_value());
    } catch (const simdjson::simdjson_error&) {
      fits = false;
    }
    if (padded_.capacity() > kKeptBytes) {
      parser_ = ondemand::parser();
      std::string().swap(padded_);
      std::string().swap(bytes_);
    }
    if (fits) return {};
    return base::fail("{} does not fit its Avro schema", field_ == nullptr ? "a value" : "field " + field_->name);
  }

 private:
  /// Buffers that one large row grew past this are given back.
  static constexpr size_t kKeptBytes = 4 << 20;

  bool write(const Type& type, ondemand::value value) {
    const ondemand::json_type given = value.type();
    if (given == ondemand::json_type::null) return write_null(type);
    switch (type.kind) {
      case Kind::kBoolean:
        *out_ += static_cast<char>(bool{value.get_bool()});
        return true;
      case Kind::kInt:
      case Kind::kLong:
        return write_integer(type, value.get_int64());
      case Kind::kFloat:
        return write_real<float>(value, given);
      case Kind::kDouble:
        return write_real<double>(value, given);
      case Kind::kBytes:
        return write_bytes(type, value.get_string());
      case Kind::kString:
        append_bytes(*out_,
                     is_key_ && given == ondemand::json_type::array ? json_of(value) : value.get_string().value());
        return true;
      case Kind::kRecord:
        return type.name == kMapEntryName ? write_pair(type, value.get_array())
                                          : write_record(type, value.get_object());
      case Kind::kArray:
        return write_items(value.get_array().value(), [&](auto item) { return write(*type.element, item.value()); });
      case Kind::kMap:
        return write_items(value.get_object().value(), [&](auto member) {
          append_bytes(*out_, member.unescaped_key());
          return write(*type.element, member.value());
        });
      case Kind::kUnion: {
        const Type* branch = choose_branch(type, false);
        return branch != nullptr && write(*branch, value);
      }
      default:
        return false;
    }
  }

  static std::string_view json_of(ondemand::value value) { return base::trim(simdjson::to_json_string(value)); }

  /// Writes its number. Null if there is none.
  const Type* choose_branch(const Type& type, bool for_null) {
    const auto found = std::ranges::find_if(
        type.branches, [&](const Type* branch) { return (branch->kind == Kind::kNull) == for_null; });
    if (found == type.branches.end()) return nullptr;
    append_long(*out_, found - type.branches.begin());
    return *found;
  }

  bool write_null(const Type& type) { return type.kind == Kind::kNull || choose_branch(type, true) != nullptr; }

  bool write_integer(const Type& type, int64_t number) {
    const int64_t greatest = is_key_ ? greatest_integer(type) : type.kind == Kind::kLong ? INT64_MAX : INT32_MAX;
    append_long(*out_, number);
    return number <= greatest && number >= -greatest - 1;
  }

  template <typename Real>
  bool write_real(ondemand::value value, ondemand::json_type given) {
    const std::optional<Real> number = base::parse_number<Real>(
        given == ondemand::json_type::string ? value.get_string().value() : base::trim(value.raw_json_token()));
    append_real(*out_, number.value_or(0));
    return number.has_value();
  }

  bool write_bytes(const Type& type, std::string_view base64) {
    bytes_.clear();
    if (!base::append_from_base64(bytes_, base64)) return false;
    append_bytes(*out_, bytes_);
    if (!is_key_ || type.logical_type != "decimal") return true;
    const std::string digits = unscaled_text(bytes_);
    return std::ssize(digits) - (digits.starts_with('-') ? 1 : 0) <= type.precision;
  }

  bool write_record(const Type& type, ondemand::object object) {
    const bool has_labels = is_key_ && &type == root_;
    if (has_labels && labels_.size() != type.fields.size()) return false;
    const auto label_at = [&](size_t at) -> const std::string& {
      return has_labels ? labels_[at] : label_of(type.fields[at]);
    };
    size_t next = 0;
    const auto take_field = [&]() -> const Type& { return *(field_ = &type.fields[next++])->type; };
    for (auto member : object) {
      const std::string_view name = member.unescaped_key();
      while (next < type.fields.size() && label_at(next) != name) {
        if (!write_null(take_field())) return false;
      }
      if (next == type.fields.size() || !write(take_field(), member.value())) return false;
    }
    while (next < type.fields.size()) {
      if (!write_null(take_field())) return false;
    }
    return true;
  }

  bool write_pair(const Type& type, ondemand::array pair) {
    size_t next = 0;
    for (auto item : pair) {
      if (next == type.fields.size() || !write(*type.fields[next].type, item.value())) return false;
      ++next;
    }
    return next == type.fields.size();
  }

  /// As one block, like Java's encoder, so that a key has the bytes that it would have there.
  bool write_items(auto items, const auto& write_item) {
    const size_t start = out_->size();
    int64_t count = 0;
    for (auto item : items) {
      if (!write_item(item)) return false;
      ++count;
    }
    std::string prefix;
    if (count > 0) append_long(prefix, count);
    out_->insert(start, prefix);
    append_long(*out_, 0);
    return true;
  }

  ondemand::parser parser_;
  std::string padded_;
  std::string bytes_;
  // Of the call that is under way.
  std::string* out_ = nullptr;
  const Type* root_ = nullptr;
  std::span<const std::string> labels_;
  bool is_key_ = false;
  const Field* field_ = nullptr;  ///< The last that was begun.
};

JsonConverter::JsonConverter() : walker_(std::make_unique<Walker>()) {}

JsonConverter::~JsonConverter() = default;

base::Result<> JsonConverter::append(std::string& out, const Type& type, std::string_view json) {
  return walker_->run(out, type, json, {}, false);
}

base::Result<> JsonConverter::append_key(std::string& out, const Type& type, std::string_view json,
                                         std::span<const std::string> labels) {
  return walker_->run(out, type, json, labels, true);
}

}  // namespace schemas::avro
