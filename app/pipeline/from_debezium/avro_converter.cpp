#include "app/pipeline/from_debezium/avro_converter.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"

namespace app {
namespace {

constexpr std::string_view kAvroConverter = "io.confluent.connect.avro.AvroConverter";
constexpr std::array<std::string_view, 2> kConverterKeys = {"key.converter", "value.converter"};

class AvroSettings {
 public:
  explicit AvroSettings(ConnectorSettings& settings) : settings_(settings) {}

  std::vector<std::string> run() && {
    for (const std::string_view converter : kConverterKeys) settings_.take(std::string(converter));
    // It means nothing to this converter, and is often left over from the other.
    for (const std::string_view converter : kConverterKeys) settings_.take(fmt::format("{}.schemas.enable", converter));
    add_url();
    add_login();
    check_subjects();
    return std::move(lines_);
  }

 private:
  /// A source has one registry, so the two converters must agree.
  std::optional<std::string> take_shared(std::string_view setting) {
    const std::optional<std::string> of_keys = settings_.take(fmt::format("key.converter.{}", setting));
    const std::optional<std::string> of_values = settings_.take(fmt::format("value.converter.{}", setting));
    if (of_keys && of_values && of_keys != of_values)
      settings_.incompatible.push_back(fmt::format("another {} for keys than for values", setting));
    return of_values ? of_values : of_keys;
  }

  void add_url() {
    const std::string key = "value.converter.schema.registry.url";
    const std::string urls = take_shared("schema.registry.url").value_or("");
    std::string url(base::trim(std::string_view(urls).substr(0, urls.find(','))));
    if (urls.contains(',')) settings_.remark(key, "only the first URL is used");
    if (url.empty()) {
      url = settings_.stand_in(key, "the connector does not say which registry it uses");
    } else if (url.contains("${") && !url.contains("${env:")) {
      url = settings_.stand_in(key, "its value comes from one of Connect's config providers");
    } else if (url.contains('@')) {
      url = settings_.stand_in(key, "it has a login");
    }
    lines_.push_back("  url: " + yaml_value(url));
  }

  /// No secret goes into the file.
  void add_login() {
    for (const char* setting : {"basic.auth.credentials.source", "bearer.auth.credentials.source"}) {
      const std::string source = take_shared(setting).value_or("URL");
      if (source != "URL" && source != "USER_INFO" && source != "STATIC_TOKEN")
        settings_.remark(fmt::format("value.converter.{}", setting),
                         "not translated: give `registry` a `user` and `password`, or a `token`");
    }
    const bool has_older_name = take_shared("schema.registry.basic.auth.user.info").has_value();
    const bool has_user = take_shared("basic.auth.user.info") || has_older_name;
    const bool has_token = take_shared("bearer.auth.token").has_value();
    if (has_user) {
      lines_.insert(lines_.end(), {"  user: ${REGISTRY_USER}", "  password: ${REGISTRY_PASSWORD}"});
      settings_.remark("value.converter.basic.auth.user.info", "left out: set REGISTRY_USER and REGISTRY_PASSWORD");
    } else if (has_token) {
      lines_.emplace_back("  token: ${REGISTRY_TOKEN}");
      settings_.remark("value.converter.bearer.auth.token", "left out: set REGISTRY_TOKEN");
    }
    const auto is_tls = [](const auto& entry) {
      return base::matches_glob("*.converter.schema.registry.ssl.*", entry.first);
    };
    if (std::erase_if(settings_.left, is_tls) > 0)
      settings_.remark("value.converter.schema.registry.ssl.*",
                       "not translated: give `registry` its `tls`, as PEM files");
  }

  void check_subjects() {
    for (const auto& [key, value] : std::map(settings_.left)) {
      if (!base::matches_glob("*.converter.*", key)) continue;
      const std::string word = base::to_lower(value);
      if (key.ends_with(".subject.name.strategy")) {
        settings_.take(key);
        if (!value.ends_with(".TopicNameStrategy")) settings_.incompatible.push_back(key + " other than by topic");
      } else if (key.ends_with(".use.schema.id") || (key.ends_with(".use.latest.version") && word == "true")) {
        settings_.incompatible.push_back(key);
      } else if (key.ends_with(".auto.register.schemas")) {
        settings_.take(key);
        if (word != "true")
          settings_.remark(key, "not translated: the source registers its schemas, so its login must allow that");
      }
    }
  }

  ConnectorSettings& settings_;
  std::vector<std::string> lines_ = {"encoding: avro", "registry:"};
};

}  // namespace

std::vector<std::string> translate_avro_converter(ConnectorSettings& settings) {
  const bool has_it = std::ranges::all_of(kConverterKeys, [&](std::string_view key) {
    const auto found = settings.left.find(std::string(key));
    return found != settings.left.end() && found->second == kAvroConverter;
  });
  return has_it ? AvroSettings(settings).run() : std::vector<std::string>();
}

}  // namespace app
