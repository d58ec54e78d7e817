#include <gmock/gmock.h>

#include <random>

#include "base/text/encoding.h"
#include "broker/handlers/api.h"
#include "tests/broker/every_request.h"
#include "tests/interop/peers.h"
#include "tests/support/expect.h"

namespace broker {
namespace {

/// Gives every field of a message a random value. Nothing is null or empty, so that every part of the layout shows.
class Filler {
 public:
  explicit Filler(uint64_t seed) : random_(seed) {}

  void operator()(auto&... values) { (fill(values), ...); }
  void since(int /*first*/, auto&... values) { (*this)(values...); }
  void until(int /*last*/, auto&... values) { (*this)(values...); }
  void between(int /*first*/, int /*last*/, auto&... values) { (*this)(values...); }

 private:
  template <typename T>
  void fill(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      value = static_cast<T>(random_());
    } else if constexpr (requires { value.fields(*this); }) {
      value.fields(*this);
    } else {
      fill(value.value);
    }
  }
  template <typename T>
  void fill(std::vector<T>& items) {
    items.resize(1 + random_() % 2);
    for (T& item : items) fill(item);
  }
  template <typename T>
  void fill(std::optional<T>& value) {
    fill(value.emplace());
  }
  void fill(bool& value) { value = random_() % 2 == 0; }
  /// Some are long enough for a compact length to take two bytes.
  void fill(std::string& text) { text.assign(1 + random_() % 200, static_cast<char>('a' + random_() % 26)); }
  void fill(Records& records) { records.bytes = "batches"; }

  std::mt19937_64 random_;
};

struct Samples {
  /// Adds a line that names a message and has its bytes, which our own decoder must read back.
  template <typename Message>
  void add(const char* kind, const ApiSpec& spec, int16_t version) {
    const bool flexible = version >= spec.first_flexible_version;
    const auto encode = [&](const Message& message) {
      Encoder encoder(version, flexible);
      encoder(message);
      return std::move(encoder).finish().at(0).bytes.substr(sizeof(int32_t));
    };
    Message message;
    filler(message);
    const std::string bytes = encode(message);
    Message read;
    Decoder decoder(bytes, version, flexible);
    decoder(read);
    EXPECT_TRUE(decoder.ok() && decoder.rest().empty() && encode(read) == bytes) << spec.key << " v" << version;
    lines += fmt::format("{} {} {} {} ", kind, spec.key, version, flexible);
    base::append_hex(lines, bytes);
    lines += '\n';
    ++count;
  }

  template <typename Request>
  void add_versions() {
    keys.push_back(Request::kApi.key);
    for (int16_t version = Request::kApi.min_version; version <= Request::kApi.max_version; ++version) {
      for (int round = 0; round < 5; ++round) {
        add<Request>("request", Request::kApi, version);
        add<typename Request::Response>("response", Request::kApi, version);
      }
    }
  }

  Filler filler{support::test_seed()};
  std::vector<int16_t> keys;
  std::string lines;
  size_t count = 0;
};

TEST(Codec, AgreesWithKmsgOnEveryVersionOfEveryMessage) {
  Samples samples;
  for_each_request([&]<typename Request>(const Request&) { samples.add_versions<Request>(); });
  for (const Api* api : served_apis()) EXPECT_THAT(samples.keys, testing::Contains(api->spec.key));

  const base::Finished judged =
      support::must(base::run_command({{interop::peer_folder("go") / "probe", "codec"}}, samples.lines));
  EXPECT_EQ(judged.errors, "");
  EXPECT_EQ(judged.output, fmt::format("{} messages agree\n", samples.count));
}

}  // namespace
}  // namespace broker
