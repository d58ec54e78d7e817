#include "schemas/registry/change.h"

#include <algorithm>
#include <array>

#include "base/storage/newer_format.h"
#include "base/text/json.h"
#include "base/text/text.h"

namespace schemas::registry {
namespace {

constexpr int64_t kChangeFormat = 1;
constexpr auto kChangeKinds = std::to_array<std::string_view>({"register", "soft_delete", "hard_delete", "configure"});

std::optional<int32_t> stored_positive(const base::Json& json) {
  const int32_t number = base::parse_number<int32_t>(json.text()).value_or(0);
  return number > 0 ? std::optional(number) : std::nullopt;
}

}  // namespace

std::string Change::encode() const {
  base::Json json = base::Json::object({{"format", kChangeFormat},
                                        {"change", kChangeKinds[static_cast<size_t>(kind)]},
                                        {"subject", subject},
                                        {"revision", revision}});
  if (settings.level) json.add("level", name_of(*settings.level));
  if (settings.mode) json.add("mode", name_of(*settings.mode));
  if (!versions.empty()) json.add("versions", base::Json::array_of(versions));
  if (id) json.add("id", *id);
  if (!guid.empty()) json.add("guid", guid);
  if (!schema.empty()) json.add("schema", schema);
  return json.dump();
}

base::Result<std::optional<Change>> Change::decode(std::string_view record) {
  const base::Json json = base::Json::parse(record).value_or(base::Json());
  const int64_t format = json["format"].integer();
  if (format > kChangeFormat) return base::newer_format("a record of the schema registry", format, kChangeFormat);
  const auto* const kind = std::ranges::find(kChangeKinds, json["change"].text());
  if (format < 1 || kind == kChangeKinds.end()) return std::nullopt;
  Change change{.kind = static_cast<Kind>(kind - kChangeKinds.begin()),
                .subject = json["subject"].text(),
                .revision = json["revision"].integer(),
                .settings = {level_named(json["level"].text()), mode_named(json["mode"].text())},
                .schema = json["schema"].text(),
                .guid = json["guid"].text(),
                .id = stored_positive(json["id"])};
  for (const base::Json& item : json["versions"].items()) {
    const std::optional<int32_t> version = stored_positive(item);
    if (!version) return std::nullopt;
    change.versions.push_back(*version);
  }
  const bool is_whole = change.versions.size() == 1 && !change.schema.empty() && !change.guid.empty();
  if (change.kind == Kind::kRegister && (!is_whole || change.subject.empty())) return std::nullopt;
  return change;
}

}  // namespace schemas::registry
