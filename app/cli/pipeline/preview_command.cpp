#include "app/cli/pipeline/preview_command.h"

#include <filesystem>
#include <vector>

#include "app/cli/common/output.h"
#include "app/pipeline/kafka_keys.h"
#include "app/pipeline/point_in_time.h"
#include "app/pipeline/revision.h"
#include "app/pipeline/sink_keys.h"
#include "app/preview/preview.h"
#include "base/files/text_file.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "base/text/time_text.h"
#include "stream/avro/registry_keys.h"
#include "stream/connect.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr int64_t kEventsToPreview = 1000;

/// Reads only the pipeline's name, its `kafka:` and its sources' names, so that no other variable need be set.
Result<Pipeline> pipeline_around_sink(const std::string& file, const Json& written) {
  const Json head = Json::object({{"name", written["name"]}, {"kafka", written["kafka"]}});
  WT_ASSIGN(const base::Setting root, base::Setting::parse(head.dump(), file, base::process_environment));
  Pipeline pipeline{.name = root["name"].text().value_or(to_valid_name(std::filesystem::path(file).stem().string()))};
  WT_ASSIGN(pipeline.kafka, read_kafka(root["kafka"]));
  for (const std::string& name : written["sources"].keys()) pipeline.sources.emplace_back().spec.name = name;
  return pipeline;
}

/// That of the sink, or else of the file's sources. It reads no other setting.
Result<stream::RegistryAddress> registry_in_file(const std::string& file, const Json& written,
                                                 const std::string& sink) {
  const auto read = [&](const Json& component) -> Result<stream::RegistryAddress> {
    const Json alone = Json::object({{"registry", component["registry"]}});
    WT_ASSIGN(const base::Setting root, base::Setting::parse(alone.dump(), file, base::process_environment));
    return stream::read_registry(root["registry"]);
  };
  if (written["sinks"][sink].has("registry")) return read(written["sinks"][sink]);
  std::vector<Source> sources;
  for (const std::string& name : written["sources"].keys()) {
    const Json& source = written["sources"][name];
    connectors::SourceSpec& spec = sources.emplace_back().spec;
    spec.name = name;
    spec.writes_avro = source.has("registry") || source["encoding"].text() == "avro";
    WT_ASSIGN(spec.registry, read(source));
  }
  return registry_of_sources(sources);
}

Result<PreviewQuery> query_from_file(const PreviewArguments& arguments) {
  WT_ASSIGN(const std::string text, base::read_text_file(arguments.file));
  WT_ASSIGN(const Json written, written_form(text, arguments.file));
  PreviewQuery query{.sink = arguments.sink, .environment = base::process_environment};
  WT_ASSIGN(query.pipeline, pipeline_around_sink(arguments.file, written));
  if (query.sink.starts_with(query.pipeline.name + ".")) query.sink.erase(0, query.pipeline.name.size() + 1);
  if (!written["sinks"].has(query.sink)) {
    return base::bad_usage("{} has no sink '{}'", arguments.file, query.sink)
        .fix("{}", base::spelling_advice(query.sink, written["sinks"].keys()));
  }
  query.written = written["sinks"][query.sink];
  query.find_registry = [file = arguments.file, written, sink = query.sink](std::span<const std::string> /*topics*/) {
    return registry_in_file(file, written, sink);
  };
  query.limits.events = arguments.events.value_or(arguments.since.empty() ? kEventsToPreview : kMostEventsToPreview);
  query.limits.kept = arguments.count;
  if (!arguments.since.empty()) {
    WT_ASSIGN(query.limits.since_ms, parse_point_in_time(arguments.since, base::unix_ms()));
  }
  return query;
}

std::string request_text(const Json& request) {
  std::string text = fmt::format("{} {}\n", request["method"].text(), request["url"].text());
  for (const Json& header : request["headers"].items())
    text += fmt::format("{}: {}\n", header["name"].text(), header["value"].text());
  return request["body"].text().empty() ? text : fmt::format("{}\n{}\n", text, request["body"].text());
}

std::string counts_text(const Json& preview) {
  if (preview["read"].integer() == 0) return "There are no events to try. Change a row, or look further back.";
  std::string text = fmt::format(
      "Read {}, from {} to {}: {} matched, {} skipped, {} failed.", count_of(preview["read"].integer(), "event"),
      base::time_text(preview["from_ms"].integer()), base::time_text(preview["to_ms"].integer()),
      preview["matched"].integer(), preview["skipped"].integer(), preview["failed"].integer());
  for (const Json& skip : preview["skips"].items())
    text += fmt::format("\n  {} {}", skip["count"].integer(), skip["text"].text());
  const int64_t shown = std::ssize(preview["requests"].items());
  const int64_t all = preview["request_count"].integer();
  return text + fmt::format("\nThat makes {}{}. Nothing was sent.", count_of(all, "request"),
                            shown < all ? fmt::format(", of which --count shows the last {}", shown) : "");
}

void print_preview(const Json& preview) {
  int64_t number = preview["request_count"].integer() - std::ssize(preview["requests"].items());
  for (const Json& request : preview["requests"].items()) {
    const int64_t events = request["events"].integer();
    print_line(printable(fmt::format("# Request {}, for {} at {}\n{}", ++number,
                                     events == 1 ? "an event" : fmt::format("{} events, the last", events),
                                     base::time_text(request["ts_ms"].integer()), request_text(request))));
  }
  for (const Json& error : preview["errors"].items()) {
    const base::Error shown{.message = error["message"].text(), .fix = error["fix"].text()};
    print_line(printable(fmt::format("# Cannot be sent: {}\n", shown.text())));
  }
  print_line(counts_text(preview));
  for (const Json& note : preview["notes"].items()) print_line(printable(fmt::format("Note: {}.", note.text())));
}

}  // namespace

Result<> preview_command(const PreviewArguments& arguments) {
  WT_ASSIGN(const PreviewQuery query, query_from_file(arguments));
  const auto preview = preview_hook(stream::outside_client(arguments.brokers, query.pipeline.kafka), query);
  if (!preview) {
    const auto& [setting, error, character] = preview.error();
    if (error.kind == base::ErrorKind::kTransient) {
      return base::within(error, "{}", arguments.brokers)
          .fix("a preview reads the log, so the pipeline must run, with its brokers at --brokers{}{}",
               error.fix.empty() ? "" : ". If it does, ", error.fix);
    }
    if (error.kind != base::ErrorKind::kUsage) return base::within(error, "{}", arguments.brokers);
    return base::within(error, "{}: sinks.{}{}{}", arguments.file, query.sink, setting.empty() ? "" : ": ", setting);
  }
  arguments.json ? void(print_line(preview->dump())) : print_preview(*preview);
  const int64_t failed = (*preview)["failed"].integer();
  if (failed == 0) return {};
  return base::fail("{} could not be made into a request", count_of(failed, "event"));
}

}  // namespace app
