#include "sinks/opensearch/kind.h"

#include <algorithm>

#include "base/config/json_schema.h"
#include "base/files/text_file.h"
#include "base/net/url.h"
#include "base/text/encoding.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "sinks/opensearch/config.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using base::Result;
using base::Setting;

const Setting::Keys kMappingKeys = {"properties",
                                    "dynamic",
                                    "dynamic_templates",
                                    "dynamic_date_formats",
                                    "date_detection",
                                    "numeric_detection",
                                    "runtime",
                                    "derived",
                                    "subobjects",
                                    "_source",
                                    "_meta",
                                    "_size"};

/// YAML's values reach us as text, so those that spell a number or a boolean become one.
Json yaml_as_json(const Setting& value) {
  if (value.is_mapping()) {
    Json object = Json::object();
    const std::vector<Setting> entries = value.entries().value();
    for (const Setting& entry : entries) object.add(entry.key(), yaml_as_json(entry));
    return object;
  }
  if (value.is_list()) {
    Json array = Json::array();
    const std::vector<Setting> items = value.items().value();
    for (const Setting& item : items) array.push(yaml_as_json(item));
    return array;
  }
  if (!value.present()) return {};
  const std::string text = value.text().value_or("");
  const Json parsed = Json::parse(text).value_or(Json());
  return parsed.type() == Json::Type::kNumber || parsed.type() == Json::Type::kBool ? parsed : Json(text);
}

/// Reads an object that is written in place, or is in a JSON file. If it is the body of a request that creates an
/// index, this gives its member `part`.
Result<Json> read_index_part(const Setting& value, const char* part) {
  Json json = yaml_as_json(value);
  if (!value.is_mapping()) {
    WT_ASSIGN(const std::string path, value.text());
    const Result<std::string> text = base::read_text_file(path);
    if (!text) {
      return value.refuse(
          base::Failure(text.error())
              .fix("give keys and values, or the path of a JSON file from the folder that Waltide runs in"));
    }
    Result<Json> parsed = Json::parse(*text);
    if (!parsed) return value.refuse(base::within(parsed.error(), "file {}", path));
    json = *std::move(parsed);
  }
  if (json.has("mappings") || json.has("settings")) json = Json(json[part]);
  if (json.type() != Json::Type::kObject)
    return value.refuse(base::bad_usage("expected an object with the index's {}", part));
  return json;
}

Result<Json> read_index_mapping(const Setting& value) {
  WT_ASSIGN(Json mapping, read_index_part(value, "mappings"));
  for (const std::string& key : mapping.keys()) {
    if (std::ranges::count(kMappingKeys, key) > 0) continue;
    return value.refuse(base::bad_usage("a mapping cannot have the key '{}'", key)
                            .fix("put fields under `properties`, or {}", base::spelling_advice(key, kMappingKeys)));
  }
  return mapping;
}

void flatten_settings(const Json& value, const std::string& name, std::map<std::string, Json>& flat) {
  if (value.type() != Json::Type::kObject) flat[name.starts_with("index.") ? name : "index." + name] = value;
  for (const std::string& key : value.keys())
    flatten_settings(value[key], name.empty() ? key : fmt::format("{}.{}", name, key), flat);
}

Result<Json> read_index_settings(const Setting& value) {
  WT_ASSIGN(const Json nested, read_index_part(value, "settings"));
  std::map<std::string, Json> flat;
  flatten_settings(nested, "", flat);
  Json settings = Json::object();
  for (auto& [name, each] : flat) settings.add(name, std::move(each));
  if (settings.has(kDurability) && base::to_lower(settings[kDurability].text()) != "request") {
    return value.refuse(base::bad_usage("with this {}, a crash of the server would lose changes unnoticed", kDurability)
                            .fix("remove it"));
  }
  return settings;
}

Result<std::string> parse_server_url(std::string text) {
  const std::optional<base::Url> url = base::Url::parse(text);
  if (!url || !url->is_http() || text.find_first_of("?#") != std::string::npos) {
    return base::bad_usage("this is not the URL of a server")
        .fix("write it as https://USER:PASSWORD@HOST:9200, and percent-encode any @ : / ? # in the password");
  }
  while (text.ends_with('/')) text.pop_back();
  return text;
}

/// Takes the encoded form that Elasticsearch gives out, or ID:KEY.
Result<std::string> parse_api_key(const std::string& text) {
  std::string other_form;
  if (text.contains(':')) {
    base::append_base64(other_form, text);
    return other_form;
  }
  if (base::append_from_base64(other_form, text) && other_form.contains(':')) return text;
  return base::bad_usage("this is not an API key").fix("give its `encoded` form, or ID:API_KEY");
}

class SearchKind final : public keyed::KeyedKind {
 public:
  SearchKind(std::string_view name, std::string_view title, bool has_api_keys)
      : name_(name), title_(title), has_api_keys_(has_api_keys) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::string_view title() const override { return title_; }

  [[nodiscard]] Json own_key() const override {
    namespace schema = base::json_schema;
    const Json by_table = schema::map_of(schema::any_of({schema::text(), Json::object({{"type", "object"}})}));
    const Json api_key = schema::properties({{"api_key", "In its encoded form, or as ID:API_KEY.", schema::text()}});
    const Json keys = schema::properties(
        {{"url", "The server's REST API, with any user and password.", schema::text()},
         {"mapping", "For each table, a mapping whose fields replace the generated ones, or a JSON file with it.",
          by_table},
         {"settings", "For each table, the settings of its index, or a JSON file with them.", by_table}},
        has_api_keys_ ? api_key : Json());
    return schema::properties({{std::string(name_), fmt::format("The URL of an {} server.", title_),
                                schema::any_of({schema::text(), schema::object(keys, {"url"})})}});
  }

  [[nodiscard]] std::vector<SecretKey> secret_keys() const override {
    std::vector<SecretKey> keys = KeyedKind::secret_keys();
    keys.push_back({fmt::format("{}.api_key", name_)});
    return keys;
  }

  Result<std::shared_ptr<const keyed::TargetConfig>> read_target(
      const Setting& value, std::span<const SourceSummary> sources) const override {
    Setting::Keys keys = {"url", "mapping", "settings"};
    if (has_api_keys_) keys.emplace_back("api_key");
    if (value.is_mapping()) WT_TRY(value.expect_keys(keys));
    Server server{.title = std::string(title_)};
    WT_ASSIGN(server.url, (value.is_mapping() ? value["url"] : value).parsed(parse_server_url));
    if (const Setting api_key = value["api_key"]; api_key.present()) {
      if (!base::basic_credentials(server.url).empty())
        return api_key.refuse(base::bad_usage("the URL has a login too").fix("remove one of the two"));
      WT_ASSIGN(server.api_key, api_key.parsed(parse_api_key));
    }
    WT_ASSIGN(auto mappings, keyed::read_table_settings(value["mapping"], sources, read_index_mapping));
    WT_ASSIGN(auto settings, keyed::read_table_settings(value["settings"], sources, read_index_settings));
    return std::make_shared<const SearchConfig>(std::move(server), std::move(mappings), std::move(settings));
  }

 private:
  std::string_view name_;
  std::string_view title_;
  bool has_api_keys_;
};

}  // namespace

const keyed::KeyedKind& kind() {
  static const SearchKind kKind("opensearch", "OpenSearch", false);
  return kKind;
}

const keyed::KeyedKind& elasticsearch_kind() {
  static const SearchKind kKind("elasticsearch", "Elasticsearch", true);
  return kKind;
}

}  // namespace sinks::opensearch
