#include "app/pipeline/format_keys.h"

#include <algorithm>

#include "schemas/formats/registry.h"
#include "stream/avro/registry_keys.h"

namespace app {
namespace {

using base::bad_usage;
using base::Result;
using base::Setting;

/// Looks at the file, since a node leaves out the sinks whose variables it lacks.
bool may_have_sinks(const Setting& root, const std::string& source) {
  const auto names_it = [&](const Setting& from) {
    const Result<std::string> text = from.text();
    return !text || text->substr(0, text->find('.')) == source;
  };
  return std::ranges::any_of(root["sinks"].entries().value_or(std::vector<Setting>()), [&](const Setting& sink) {
    return std::ranges::any_of(sink["from"].items().value_or(std::vector<Setting>()), names_it);
  });
}

Result<> read_encoding(const Setting& source, connectors::SourceSpec& spec) {
  if (source["encoding"].present()) {
    WT_ASSIGN(const size_t encoding, source["encoding"].choice({"json", "avro"}));
    spec.writes_avro = encoding == 1;
  }
  WT_ASSIGN(spec.registry, stream::read_registry(source["registry"]));
  if (source["registry"].present() && !spec.writes_avro)
    return source["registry"].refuse(bad_usage("a registry needs `encoding: avro`").fix("add it to the source"));
  const schemas::FormatKind& kind = spec.format->kind();
  return kind.check_encoding(source[std::string(kind.name())], spec.writes_avro);
}

}  // namespace

Setting::Keys format_block_keys() {
  Setting::Keys keys;
  for (const schemas::FormatKind* kind : schemas::registered_formats()) {
    if (!kind->block_schema().is_null()) keys.emplace_back(kind->name());
  }
  return keys;
}

Result<> read_format(const Setting& source, connectors::SourceSpec& spec) {
  const auto kinds = schemas::registered_formats();
  Setting::Keys names;
  for (const schemas::FormatKind* kind : kinds) names.emplace_back(kind->name());
  WT_ASSIGN(const size_t chosen, source["format"].present() ? source["format"].choice(names) : Result<size_t>(0));
  for (size_t index = 0; index < kinds.size(); ++index) {
    const Setting block = source[names[index]];
    if (index != chosen && !block.present()) continue;
    WT_ASSIGN(spec.format, kinds[index]->read(block, spec.name, source["before"].present() && spec.complete_rows));
    if (index != chosen)
      return block.refuse(bad_usage("these settings need `format: {}`", names[index]).fix("add it to the source"));
  }
  return read_encoding(source, spec);
}

Result<> apply_formats(const Setting& root, Pipeline& pipeline) {
  for (Source& source : pipeline.sources) {
    connectors::SourceSpec& spec = source.spec;
    const schemas::FormatTraits& traits = spec.format->traits();
    const Setting setting = root["sources"][spec.name];
    const auto has_same_prefix = [&](const Source& other) { return other.spec.topic_prefix() == traits.topic_prefix; };
    if (std::ranges::count_if(pipeline.sources, has_same_prefix) > 1) {
      return setting.refuse(bad_usage("another source's topics start with {} too", traits.topic_prefix)
                                .fix("give each a topic.prefix of its own"));
    }
    for (const Sink& sink : pipeline.sinks) {
      if (std::ranges::count(sink.spec.from, spec.name, &sinks::Selection::source) == 0) continue;
      WT_TRY(sink.config->check_format(root["sinks"][sink.spec.name], spec.name, *spec.format));
    }
    if (traits.row_store_follows_sinks && !setting["before"].present())
      spec.complete_rows = !spec.record_keys.empty() || may_have_sinks(root, spec.name);
  }
  return {};
}

}  // namespace app
