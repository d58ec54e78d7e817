#include <gmock/gmock.h>

#include <regex>
#include <set>

#include "app/pipeline/pipeline_file.h"
#include "app/pipeline/revision.h"
#include "base/text/text.h"
#include "sinks/registry/registry.h"
#include "tests/support/checkout.h"
#include "tests/support/json_schema.h"

namespace app {
namespace {

using base::Json;
using support::must;
using Words = std::set<std::string>;
using Path = std::vector<std::string>;

std::string read(const std::string& file) { return must(base::read_file(support::source_path(file))); }

const Json& schema() {
  static const Json parsed = must(Json::parse(read("schemas/pipeline.schema.json")));
  return parsed;
}

/// Each word that the parser's code has in quotes. Its keys and choices are among them.
Words words_of_the_parser() {
  Words words;
  const std::regex literal("\"([a-z_]+)\"");
  std::vector<std::filesystem::path> files;
  for (const auto& file : std::filesystem::directory_iterator(support::source_path("app/pipeline")))
    files.push_back(file);
  for (const char* folder : {"base/config", "sinks", "schemas/formats"}) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(support::source_path(folder))) {
      const std::filesystem::path name = file.path().filename();
      if (name == "keys.cpp" || name == "kind.cpp" || name == "event_format.cpp" || name == "setting.cpp")
        files.push_back(file);
    }
  }
  for (const std::filesystem::path& file : files) {
    if (!std::filesystem::is_regular_file(file)) continue;
    const std::string code = must(base::read_file(file));
    for (std::sregex_iterator found(code.begin(), code.end(), literal), end; found != end; ++found)
      words.insert((*found)[1]);
  }
  return words;
}

/// All the forms that a schema allows.
std::vector<const Json*> forms_of(const Json& node) {
  if (node.has("$ref")) return forms_of(schema()["definitions"][base::split(node["$ref"].text(), '/').back()]);
  std::vector<const Json*> forms = {&node};
  for (const char* list : {"anyOf", "allOf"}) {
    for (const Json& other : node[list].items()) std::ranges::copy(forms_of(other), std::back_inserter(forms));
  }
  if (node.has("items")) std::ranges::copy(forms_of(node["items"]), std::back_inserter(forms));
  return forms;
}

Json with(Json document, std::span<const std::string> path, const Json& value) {
  if (path.empty()) return value;
  if (document.type() != Json::Type::kObject) document = Json::object();
  document.set(path[0], with(document[path[0]], path.subspan(1), value));
  return document;
}

/// Walks the schema, and at each key asks the parser which of its words it takes there.
class Comparison {
 public:
  explicit Comparison(Json valid) : valid_(std::move(valid)) {}

  void compare(const Json& node, const Path& path) {
    SCOPED_TRACE(base::join(path, "."));
    std::map<std::string, const Json*> properties;
    Words keys;
    Words choices;
    for (const Json* form : forms_of(node)) {
      for (const std::string& key : (*form)["properties"].keys())
        properties[*keys.insert(key).first] = &(*form)["properties"][key];
      for (const Json& choice : (*form)["enum"].items()) choices.insert(choice.text());
      if (form->has("maximum")) compare_limits(path, (*form)["minimum"].integer(), (*form)["maximum"].integer());
    }
    const auto has_key = [&](const std::string& word) {
      const std::string error = complaint(below(path, word), "1");
      return !error.contains("unknown key '" + word + "'") && !error.contains("does not support");
    };
    const auto has_choice = [&](const std::string& word) {
      return !complaint(path, word).contains("is not supported here");
    };
    EXPECT_EQ(keys, has_key("nonsense") ? Words() : taken(keys, has_key));
    EXPECT_EQ(choices, has_choice("nonsense") ? Words() : taken(choices, has_choice));
    for (const auto& [key, property] : properties) {
      EXPECT_TRUE(std::ranges::any_of(forms_of(*property), [](const Json* form) { return form->has("description"); }))
          << key;
      if (key != "sources" && key != "sinks") compare(*property, below(path, key));
    }
  }

 private:
  static Path below(Path path, const std::string& key) {
    path.push_back(key);
    return path;
  }

  static std::map<std::string, std::string> required_keys(const std::string& kind) {
    if (kind == "email") return {{"url", "smtp://localhost"}, {"from", "a@example.com"}, {"to", "b@example.com"}};
    return {{"url", "http://localhost/"}};
  }

  static Words taken(Words more, const std::function<bool(const std::string&)>& is_taken) {
    static const Words all = words_of_the_parser();
    more.insert(all.begin(), all.end());
    std::erase_if(more, [&](const std::string& word) { return !is_taken(word); });
    return more;
  }

  [[nodiscard]] std::string complaint(const Path& path, const Json& value) const {
    Json document = with(valid_, path, value);
    // A sink has one target, so another takes the place of the one that it has.
    const sinks::Kind* kind = path.size() > 2 && path[0] == "sinks" ? sinks::find_kind(path[2]) : nullptr;
    if (kind != nullptr) {
      const Json& sink = document["sinks"][path[1]];
      if (kind->schema().family != path[1]) return "unknown key '" + path[2] + "'";
      document = with(document, std::span(path).first(2), Json::object({{"from", "shop"}, {path[2], sink[path[2]]}}));
      for (const auto& [key, required] : required_keys(path[2])) {
        if (path.size() > 3 && path[3] != key)
          document = with(document, Path{path[0], path[1], path[2], key}, required);
      }
    }
    return support::error_of(parse_pipeline(document.dump(), "test.yaml", base::process_environment));
  }

  void compare_limits(const Path& path, int64_t least, int64_t most) const {
    EXPECT_THAT(complaint(path, most + 1), testing::HasSubstr(fmt::format("from {} to {}", least, most)));
  }

  const Json valid_;
};

TEST(PipelineSchema, HasTheKeysChoicesAndLimitsOfTheParserAndNoOthers) {
  Comparison comparison(must(Json::parse(R"({
    "sources": {"shop": {"postgres": "dbname=shop", "outbox": {"table": "events"}}},
    "sinks": {"database": {"from": "shop", "postgres": "dbname=copy", "mode": "parallel"},
              "hook": {"from": "shop", "webhook": "http://localhost/"}}})")));
  const Json& definitions = schema()["definitions"];
  comparison.compare(schema(), {});
  comparison.compare(definitions["source"], {"sources", "shop"});
  comparison.compare(definitions["source"]["properties"]["mask_columns"]["additionalProperties"],
                     {"sources", "shop", "mask_columns", "t.c"});
  comparison.compare(definitions["database"], {"sinks", "database"});
  comparison.compare(definitions["hook"], {"sinks", "hook"});
}

/// A file as an editor reads it, with numbers and booleans.
Json typed(const Json& written) {
  if (written.type() == Json::Type::kString) {
    const Json value = Json::parse(written.text()).value_or(written);
    return value.type() == Json::Type::kNumber || value.type() == Json::Type::kBool ? value : written;
  }
  Json copy = written.type() == Json::Type::kArray ? Json::array() : written;
  for (size_t at = 0; at < written.items().size(); ++at) {
    written.keys().empty() ? copy.push(typed(written.items()[at]))
                           : copy.set(written.keys()[at], typed(written.items()[at]));
  }
  return copy;
}

TEST(PipelineSchema, AcceptsTheExamplesAndRefusesAMistake) {
  const auto as_json = [](const std::string& yaml) { return typed(must(written_form(yaml, "test.yaml"))).dump(); };
  const std::string manual = read("docs/reference/pipeline.md");
  const size_t start = manual.find("```yaml\n") + std::size("```yaml");
  std::vector<std::string> documents = {as_json(manual.substr(start, manual.find("```", start) - start))};
  for (const std::string name : {"replica", "services", "alerts", "clickhouse", "cache", "search"})
    documents.push_back(as_json(read("examples/" + name + ".yaml")));
  documents.push_back(
      as_json("sources: {a: {postgres: x, partitions: '${N}', tables: t, mask_columns: {t.c: null}}}\n"
              "sinks: {b: {from: [a], batch: 10, timeout: 1m30s, initial: true, slack: {url: x}}}"));
  EXPECT_EQ(support::schema_violations(schema().dump(), documents), "");
  EXPECT_THAT(support::schema_violations(schema().dump(), {as_json("sources: {a: {postgres: x, partitons: 3}}")}),
              testing::HasSubstr("partitons"));
}

}  // namespace
}  // namespace app
