#include <gmock/gmock.h>

#include <random>

#include "base/text/text.h"
#include "schemas/avro/compatibility.h"
#include "tests/interop/peers.h"
#include "tests/support/expect.h"

namespace interop {
namespace {

using base::Json;

/// Makes a schema from a seed, and now and then departs from what the seed says. So two from one seed are alike.
class RandomAvroSchema {
 public:
  explicit RandomAvroSchema(std::mt19937_64& noise) : noise_(noise) {}

  Json make(uint64_t seed, int depth = 0) {
    std::mt19937_64 shape(departs() ? noise_() : seed);
    Json type = make_plain(shape, depth);
    if ((shape() % 4 == 0) == departs()) return type;
    Json branches = Json::array({type});
    if (!departs()) branches.push("null");
    if (shape() % 3 == 0) {
      std::mt19937_64 other(shape());
      branches.push(make_plain(other, depth));
    }
    return branches;
  }

 private:
  bool departs() { return noise_() % 40 == 0; }

  Json make_plain(std::mt19937_64& shape, int depth) {
    constexpr std::array kPrimitives = {"boolean", "int", "long", "float", "double", "bytes", "string"};
    constexpr int kDeepest = 3;
    const uint64_t seed = shape();
    switch (depth == 0 ? 9 - shape() % 3 : shape() % (depth < kDeepest ? 10 : 6)) {
      case 0:
        if (!records_.empty()) return records_[seed % records_.size()];
        return "int";
      case 1:
        return make_enum(seed);
      case 2:
        return named("fixed", seed, {"size", departs() ? 2 : 1});
      case 6:
        return Json::object({{"type", "array"}, {"items", make(seed, depth + 1)}});
      case 7:
        return Json::object({{"type", "map"}, {"values", make(seed, depth + 1)}});
      case 8:
      case 9:
        return make_record(seed, depth);
      default:
        const Json name = kPrimitives[(seed + (departs() || departs() ? 1 : 0)) % kPrimitives.size()];
        return noise_() % 4 == 0 ? Json::object({{"type", name}}) : name;
    }
  }

  Json named(const char* kind, uint64_t seed, const Json::Member& content) {
    const std::string name = fmt::format("N{:x}", seed);
    Json type = Json::object({{"type", kind}, {"name", name}, {"namespace", departs() ? "b" : "a"}, content});
    if (departs()) {
      type.set("name", name + "_renamed");
      if (noise_() % 3 != 0) type.add("aliases", Json::array({noise_() % 2 == 0 ? name : "a." + name}));
    }
    if (seed % 5 == 0) type.add("doc", "A type");
    if (seed % 7 == 0) type.add("connect.parameters", Json::object({{"z", "1"}, {"a", 2}}));
    return type;
  }

  Json make_enum(uint64_t seed) {
    Json symbols = Json::array({"A"});
    for (const char* symbol : {"B", "C", "D"}) {
      if (!departs()) symbols.push(symbol);
    }
    Json type = named("enum", seed, {"symbols", symbols});
    if (seed % 3 == 0) type.add("default", "A");
    return type;
  }

  Json make_record(uint64_t seed, int depth) {
    std::mt19937_64 shape(seed);
    Json record = named("record", seed, {"fields", Json()});
    records_.push_back(record["namespace"].text() + "." + record["name"].text());
    Json fields = Json::array();
    for (uint64_t left = 1 + shape() % 4; left > 0; --left) {
      const uint64_t field_seed = shape();
      if (departs()) continue;
      Json field = Json::object({{"name", fmt::format("f{}", left)}, {"type", make(field_seed, depth + 1)}});
      if (departs()) field.set("name", fmt::format("g{}", left));
      if (field["name"].text().starts_with('g') || departs())
        field.add("aliases", Json::array({fmt::format("f{}", left + noise_() % 2)}));
      if (field_seed % 5 == 0) field.add("order", field_seed % 2 == 0 ? "ascending" : "ignore");
      if (field_seed % 2 == 0) add_default(field);
      fields.push(field);
    }
    record.set("fields", fields);
    return record;
  }

  void add_default(Json& field) {
    const Json& type = field["type"];
    const std::string kind = type.type() == Json::Type::kArray ? "union"
                             : type.has("type")                ? type["type"].text()
                                                               : type.text();
    const std::map<std::string, Json> defaults = {{"union", Json()},        {"boolean", true},      {"int", 1},
                                                  {"long", 1LL << 40},      {"float", 1.5},         {"double", 2},
                                                  {"bytes", "a"},           {"string", "s"},        {"enum", "A"},
                                                  {"array", Json::array()}, {"map", Json::object()}};
    if (const auto found = defaults.find(kind); found != defaults.end())
      field.add("default", kind != "enum" && departs() ? Json::array({1, "a", true}) : found->second);
  }

  std::mt19937_64& noise_;
  std::vector<std::string> records_;
};

TEST(AvroResolution, AgreesWithAvrosOwnLibraryOnRandomPairs) {
  using schemas::avro::Schema;
  constexpr size_t kPairs = 20'000;
  std::mt19937_64 random(support::test_seed());
  std::vector<std::pair<std::string, std::string>> pairs;
  std::string input;
  while (pairs.size() < kPairs) {
    const uint64_t seed = random();
    pairs.emplace_back(RandomAvroSchema(random).make(seed).dump(), RandomAvroSchema(random).make(seed).dump());
    input += fmt::format("{}\t{}\n", pairs.back().first, pairs.back().second);
  }
  const Words judge =
      java_command(source_folder() / "tests/interop/avro/AvroJudge.java", {}, {"-cp", peer_folder("avro") / "*"});
  const base::Finished judged = support::must(base::run_command({judge}, input, base::Seconds(600)));
  const std::vector<std::string_view> lines = base::split(base::trim(judged.output), '\n');
  ASSERT_EQ(lines.size(), kPairs) << judged.errors;

  std::map<std::string, size_t> counts;
  for (size_t at = 0; at < kPairs; ++at) {
    SCOPED_TRACE(fmt::format("reader {}\nwriter {}", pairs[at].first, pairs[at].second));
    const std::vector<std::string_view> theirs = base::split(lines[at], '\t');
    const auto reader = Schema::parse(pairs[at].first);
    const auto writer = Schema::parse(pairs[at].second);
    const auto why = reader && writer ? why_unreadable(*reader, *writer) : support::error_of(reader ? writer : reader);
    const std::string ours = !reader || !writer ? "invalid" : why ? "unreadable" : "readable";
    ASSERT_TRUE(ours == theirs.at(0) || (theirs.at(0) == "undecided" && ours != "invalid"))
        << ours << ": " << why.value_or("");
    ++counts[std::string(theirs.at(0))];
    if (ours == "invalid") continue;
    // Confluent's Java client registers and looks up a schema in that spelling.
    ASSERT_EQ(support::must(Schema::parse(theirs.at(1))).normal_form(), reader->normal_form());
  }
  for (const char* verdict : {"invalid", "unreadable", "readable"}) EXPECT_GT(counts[verdict], kPairs / 20) << verdict;
  EXPECT_LT(counts["undecided"], kPairs / 10);
}

}  // namespace
}  // namespace interop
