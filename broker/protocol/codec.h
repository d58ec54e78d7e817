#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/files/disk.h"
#include "broker/ids.h"

/// Kafka's encoding. A message lists its fields once, with the versions that have them, and both directions follow:
///
///     void fields(auto& io) { io(name, partitions); io.since(3, throttle_time_ms); }
///
/// A field that a version lacks keeps its default. An optional is a field that may be null.
namespace broker {

/// An API's key, the versions that are served, and the first that has compact lengths and tagged fields.
struct ApiSpec {
  int16_t key;
  int16_t min_version;
  int16_t max_version;
  int16_t first_flexible_version;
};

/// Bytes that the broker passes on without reading them.
struct Blob {
  std::string bytes;
  bool operator==(const Blob&) const = default;
  void fields(auto& io) { io(bytes); }
};

/// Record batches. Those that were read are a view into the frame; those to write may lie in a file instead.
struct Records {
  std::string_view bytes;
  base::FileRange range;
};

/// The shape in which most messages name partitions.
template <typename Partition>
struct PerTopic {
  std::string name;
  std::vector<Partition> partitions;

  void fields(auto& io) { io(name, partitions); }
};

/// The value of an authorized-operations field that says nothing.
inline constexpr int32_t kOperationsNotReported = INT32_MIN;

/// A stretch of an outgoing frame: bytes, and then a range of a file. Either may be empty.
struct Chunk {
  std::string bytes;
  base::FileRange range;
};
using Frame = std::vector<Chunk>;

/// Chooses fields by version, for both directions.
template <typename Codec>
class FieldSelector {
 public:
  void operator()(auto&... values) { (static_cast<Codec*>(this)->field(values), ...); }
  void since(int first, auto&... values) { between(first, INT16_MAX, values...); }
  void until(int last, auto&... values) { between(0, last, values...); }
  void between(int first, int last, auto&... values) {
    if (version_ >= first && version_ <= last) (*this)(values...);
  }

 private:
  friend Codec;
  FieldSelector(int16_t version, bool flexible) : version_(version), flexible_(flexible) {}

  int16_t version_;
  bool flexible_;
};

class Decoder : public FieldSelector<Decoder> {
 public:
  /// Bounds the memory that a message can claim, since an element takes more of that than of the frame.
  static constexpr size_t kMaxElements = 500'000;
  /// Bounds the longest string times the number of elements, since a handler may copy a name for each.
  static constexpr size_t kMaxSpreadBytes = 128 << 20;

  Decoder(std::string_view bytes, int16_t version, bool flexible) : FieldSelector(version, flexible), in_(bytes) {}

  /// For the responses of our own brokers, which may list any number of partitions.
  void lift_limits() { is_limited_ = false; }

  [[nodiscard]] bool ok() const { return in_.ok(); }
  [[nodiscard]] std::string_view rest() const { return in_.rest(); }
  void skip_tagged_fields();

  template <typename T>
  void field(T& value) {
    if constexpr (std::integral<T>) {
      value = in_.read<T>();
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(in_.read<std::underlying_type_t<T>>());
    } else {
      value.fields(*this);
      skip_tagged_fields();
    }
  }

  template <typename Tag, typename Number>
  void field(base::Id<Tag, Number>& id) {
    field(id.value);
  }

  template <typename T>
  void field(std::vector<T>& items) {
    const std::optional<size_t> count = read_count();
    if (!count) in_.invalidate();
    read_items(items, count.value_or(0));
  }

  template <typename T>
  void field(std::optional<std::vector<T>>& items) {
    items.reset();
    if (const std::optional<size_t> count = read_count()) read_items(items.emplace(), *count);
  }

  template <typename T>
  void field(std::optional<T>& structure) {
    structure.reset();
    if (in_.read<int8_t>() >= 0) field(structure.emplace());
  }

  void field(bool& value) { value = in_.read<int8_t>() != 0; }
  void field(double& value) { value = std::bit_cast<double>(in_.read<uint64_t>()); }
  void field(Uuid& id) { id.fields(*this); }
  void field(std::string& text);
  void field(std::optional<std::string>& text);
  void field(Blob& blob);
  void field(Records& records);

 private:
  template <typename T>
  void read_items(std::vector<T>& items, size_t count) {
    while (items.size() < count && in_.ok()) field(items.emplace_back());
  }

  template <typename Width>
  std::optional<size_t> read_length();
  std::optional<size_t> read_count();
  std::optional<size_t> read_string_length();
  void check_limits();

  base::ByteReader in_;
  bool is_limited_ = true;
  size_t elements_ = 0;
  size_t longest_string_ = 0;
};

/// Writes one frame, size first. Old librdkafka releases cannot skip tagged fields, so only the end of a message may
/// have any. It lists them from tag 0 on: `void tagged_fields(auto& io) { io.tagged(first, second); }`
class Encoder : public FieldSelector<Encoder> {
 public:
  Encoder(int16_t version, bool flexible);

  void end_tagged_fields();
  /// A string in the old form whatever the version, as a request's header has it.
  void classic_string(std::string_view text);
  Frame finish() &&;

  void tagged(const auto&... values) {
    out() += static_cast<char>(sizeof...(values));
    char tag = 0;
    [[maybe_unused]] const auto put = [&](const auto& value) {
      Encoder inner(version_, flexible_);
      inner.field(value);
      write_tagged(tag++, std::string_view(inner.out()).substr(sizeof(int32_t)));
    };
    (put(values), ...);
  }

  template <typename T>
  void field(const T& value) {
    if constexpr (std::integral<T>) {
      base::append_be(out(), value);
    } else if constexpr (std::is_enum_v<T>) {
      base::append_be(out(), std::to_underlying(value));
    } else {
      const_cast<T&>(value).fields(*this);  // The one field list is not const, but writing only reads it.
      if constexpr (requires { value.tagged_fields(*this); }) {
        if (flexible_) value.tagged_fields(*this);
      } else {
        end_tagged_fields();
      }
    }
  }

  template <typename Tag, typename Number>
  void field(const base::Id<Tag, Number>& id) {
    field(id.value);
  }

  template <typename T>
  void field(const std::vector<T>& items) {
    write_length(std::ssize(items));
    for (const T& item : items) field(item);
  }

  template <typename T>
  void field(const std::optional<std::vector<T>>& items) {
    items ? field(*items) : write_length(-1);
  }

  template <typename T>
  void field(const std::optional<T>& structure) {
    field(static_cast<int8_t>(structure ? 1 : -1));
    if (structure) field(*structure);
  }

  void field(bool value) { out() += value ? '\1' : '\0'; }
  void field(double value) { field(std::bit_cast<uint64_t>(value)); }
  void field(Uuid id) { id.fields(*this); }
  void field(const std::string& text);
  void field(const std::optional<std::string>& text);
  void field(const Blob& blob);
  void field(const Records& records);

 private:
  std::string& out() { return frame_.back().bytes; }
  void write_length(int64_t length);
  void write_string_length(int64_t length);
  void write_tagged(char tag, std::string_view bytes);

  Frame frame_;
};

}  // namespace broker
