#include "app/cli/cluster/topic_catalog.h"
#include "app/cli/cluster/topic_commands.h"
#include "app/cli/cluster/topic_consumer.h"
#include "app/cli/common/output.h"
#include "app/node/signals.h"
#include "app/pipeline/given_offset.h"
#include "app/pipeline/point_in_time.h"
#include "base/text/encoding.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::ConsumerRecord;

constexpr base::Millis kConsumeWait{100};

/// Null, a string, or for bytes that are no UTF-8, {"base64": ...}.
Json bytes_json(const ConsumerRecord::Bytes& bytes) {
  if (!bytes) return {};
  if (Json text(*bytes); Json::parse(text.dump())) return text;
  std::string encoded;
  base::append_base64(encoded, *bytes);
  return Json::object({{"base64", encoded}});
}

std::string json_line(const std::string& topic, const ConsumerRecord& record) {
  Json headers = Json::array();
  for (const auto& [name, value] : record.headers()) {
    headers.push(Json::object({{"name", bytes_json(name)}, {"value", bytes_json(value)}}));
  }
  return Json::object({{"topic", topic},
                       {"partition", record.partition},
                       {"offset", record.offset},
                       {"timestamp_ms", record.timestamp_ms < 0 ? Json() : Json(record.timestamp_ms)},
                       {"key", bytes_json(record.key)},
                       {"value", bytes_json(record.value)},
                       {"headers", headers}})
      .dump();
}

std::string plain_line(const ConsumerRecord& record, std::string_view separator) {
  return fmt::format("{}{}{}", separator.empty() ? "" : record.key.value_or(""), separator, record.value.value_or(""));
}

Result<std::unique_ptr<TopicConsumer>> open(const TopicOptions& arguments, const ConsumeArguments& consume) {
  int64_t time = consume.from_start || consume.to_end ? stream::kEarliest : stream::kLatest;
  if (!consume.since.empty()) {
    WT_ASSIGN(time, parse_point_in_time(consume.since, base::unix_ms()));
  }
  std::optional<GivenOffset> given;
  if (!consume.offset.empty()) {
    WT_ASSIGN(given, parse_offset(consume.offset, consume.partition));
  }
  if (consume.group.starts_with("waltide.")) {
    return base::fail("group {} belongs to a pipeline, which would miss what is read here", consume.group)
        .fix("name a group of your own");
  }
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_ASSIGN(const auto places, catalog.select(arguments.name, given ? given->partition : consume.partition));
  auto consumer = std::make_unique<TopicConsumer>(catalog.client());
  if (!consume.group.empty()) {
    WT_TRY(consumer->join(consume.group, arguments.name, time == stream::kEarliest ? time : stream::kLatest));
  } else if (!given) {
    WT_ASSIGN(const stream::Offsets starts, catalog.offsets_at(places, time));
    WT_TRY(consumer->read(starts));
  } else {
    if (places.size() > 1) return base::bad_usage("each partition has offsets of its own").fix("add --partition");
    WT_TRY(catalog.check_offset(places.front(), given->offset));
    WT_TRY(consumer->read({{places.front(), given->offset}}));
  }
  return consumer;
}

}  // namespace

Result<> topic_consume_command(const TopicOptions& arguments, const ConsumeArguments& consume) {
  const std::stop_token stop = stop_on_signal();
  WT_ASSIGN(const auto consumer, open(arguments, consume));
  const TopicConsumer::Visit print = [&](const ConsumerRecord& record) -> Result<> {
    const std::string line =
        arguments.json ? json_line(arguments.name, record) : plain_line(record, consume.key_separator);
    // A group's offset must not pass a record that is still in the buffer.
    if (!print_line(line, !consume.group.empty())) return base::fail("cannot write to standard output");
    return {};
  };
  base::Millis wait{};
  for (uint64_t left = consume.count.value_or(UINT64_MAX); left > 0 && !stop.stop_requested();) {
    const Result<bool> printed = consumer->next(wait, print);
    // The reader has closed the pipe, as `head` does.
    if (std::ferror(stdout) != 0 && errno == EPIPE) break;
    if (!printed) return base::Failure(printed.error());
    wait = *printed ? base::Millis() : kConsumeWait;
    if (*printed) {
      --left;
    } else if (std::fflush(stdout) != 0 || (consume.to_end && consumer->has_seen_all())) {
      break;
    }
  }
  if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && errno != EPIPE) {
    return base::fail("cannot write to standard output");
  }
  return consumer->commit();
}

}  // namespace app
