#include "stream/avro/plain_reader.h"

#include "schemas/avro/to_json.h"
#include "stream/registry/builtin_registry.h"

namespace stream {
namespace {

constexpr size_t kMaxCachedSchemas = 10'000;
constexpr base::Seconds kFaultPause{1};
constexpr std::string_view kOtherRegistryFix = "name the registry that the topic's producers use, as `registry`";

/// A login that is refused must hold records back, and not make a dead letter of each.
base::Failure registry_fault(base::Error error) {
  error.kind = error.kind == base::ErrorKind::kUsage ? base::ErrorKind::kPermanent : base::ErrorKind::kTransient;
  return base::Failure(std::move(error));
}

}  // namespace

base::Result<std::string> PlainAvroReader::to_json(std::string_view topic, RecordPart part, std::string_view bytes) {
  const int32_t id = schemas::avro::framed_id(bytes).value_or(0);
  const std::pair key(fmt::format("{}-{}", topic, part == RecordPart::kKey ? "key" : "value"), id);
  auto known = schemas_.find(key);
  if (known == schemas_.end()) {
    if (fault_ && base::now() < fault_until_) return base::Failure(*fault_);
    base::Result<schemas::avro::Schema> schema = fetch(key.first, topic, id);
    if (!schema && schema.error().kind == base::ErrorKind::kTransient) {
      fault_ = schema.error();
      fault_until_ = base::now() + kFaultPause;
    }
    if (!schema) return base::within(schema.error(), "Avro schema {}", id);
    if (schemas_.size() >= kMaxCachedSchemas) schemas_.clear();
    known = schemas_.emplace(key, *std::move(schema)).first;
  }
  std::string json;
  const base::Result<> read = schemas::avro::append_json(
      json, known->second.root(), bytes.substr(schemas::avro::kFrameBytes), {.shows_logical_types = true});
  if (!read) return base::within(read.error(), "cannot read it with Avro schema {}", id).fix("{}", kOtherRegistryFix);
  return json;
}

base::Result<schemas::avro::Schema> PlainAvroReader::fetch(const std::string& subject, std::string_view topic,
                                                           int32_t id) {
  if (!registry_) registry_ = open_registry(client_, address_);
  const base::Result<std::optional<std::string>> text = registry_->schema_by_id(id);
  if (!text) return registry_fault(text.error());
  if (!*text) {
    return base::fail("the {} registry does not have it", address_.is_built_in() ? "built-in" : "schema")
        .fix("{}", kOtherRegistryFix);
  }
  base::Result<schemas::avro::Schema> schema =
      schemas::avro::Schema::parse(**text, schemas::avro::Strictness::kLenient);
  if (!schema) return base::fail("{}", schema.error().message);
  // The built-in registry is only the default. Another's id can be in it too, for a schema that happens to fit the
  // bytes.
  WT_ASSIGN(const bool is_its_registry,
            !address_.is_built_in() ? true : has_subject(subject, topic, schema->root().name));
  if (is_its_registry) return schema;
  return base::fail("the built-in registry has no subject {}, so the id is another registry's", subject)
      .fix("{}", kOtherRegistryFix);
}

base::Result<bool> PlainAvroReader::has_subject(const std::string& subject, std::string_view topic,
                                                const std::string& record) {
  for (const std::string& name : {subject, record, fmt::format("{}-{}", topic, record)}) {
    if (name.empty()) continue;
    const base::Result<bool> known = dynamic_cast<BuiltinRegistry&>(*registry_).has_had_subject(name);
    if (!known) return registry_fault(known.error());
    if (*known) return true;
  }
  return false;
}

}  // namespace stream
