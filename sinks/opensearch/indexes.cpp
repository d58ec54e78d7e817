#include "sinks/opensearch/indexes.h"

#include "base/storage/newer_format.h"
#include "sinks/opensearch/config.h"
#include "sinks/opensearch/mapping.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using base::Result;
using keyed::Copy;

constexpr int64_t kIndexFormat = 1;
/// How long the server remembers a deleted document's version. That stops a request that was already past its alias
/// when the next worker claimed, and keeps a replay from showing a deleted row. Each such version takes heap.
constexpr const char* kDeletedVersionLife = "10m";
constexpr const char* kGcDeletes = "index.gc_deletes";
/// Goes before the id of a copy that was restored from a snapshot. That lacks changes which the state has as applied,
/// and under another id the core takes it for lost and builds the table again.
constexpr std::string_view kRestoredPrefix = "restored-";

const Json& meta_of(const Json& index) { return index["mappings"]["_meta"]["waltide"]; }

Result<> check_index_format(const std::string& name, const Json& index) {
  const int64_t format = meta_of(index)["format"].integer();
  if (format > kIndexFormat) return base::newer_format("index " + name, format, kIndexFormat);
  return {};
}

Json with_meta(const Json& mapping, Json ours) {
  Json meta = mapping.has("_meta") ? mapping["_meta"] : Json::object();
  meta.set("waltide", std::move(ours));
  return meta;
}

}  // namespace

Result<Json> Indexes::describe(const Copy& copy) {
  const std::string name = index_name(copy);
  WT_ASSIGN(const Json found, client_.call("describe index " + name, "GET", path_of(name)));
  WT_TRY(check_index_format(name, found[name]));
  return found[name];
}

Result<Json> Indexes::occupants(const Copy& copy) {
  const std::string& place = copy.layout.place;
  WT_ASSIGN(Reply reply, client_.send("GET", path_of(place)));
  if (reply.failed_with(ServerError::Cause::kMissing)) return Json::object();
  if (reply.error) return reply.error->failure(client_.title(), "describe " + place);
  for (const std::string& name : reply.json.keys()) {
    const Json& index = reply.json[name];
    const std::string& owner = meta_of(index)["owner"].text();
    if (name != place && !index["aliases"].has(place)) {
      return base::fail("{} has a data stream called {}", client_.title(), place)
          .fix("give the table another name with `rename`");
    }
    if (replaces_existing_ || (owner == owner_ && name != place)) continue;
    return base::fail("{} already has {} {}, which {}", client_.title(), name == place ? "an index" : "an alias", place,
                      owner.empty() || owner == owner_ ? "this sink did not make" : "belongs to sink " + owner)
        .fix("give the table another name with `rename`, or set `existing: replace` to {}",
             name == place ? "delete that index" : "move that alias");
  }
  return std::move(reply.json);
}

Result<> Indexes::check_place(const Copy& copy) {
  WT_TRY(occupants(copy));
  return {};
}

Result<> Indexes::put_settings(const Copy& copy, const Json& settings) {
  const std::string name = index_name(copy);
  return client_.change("change the settings of index " + name, "PUT", path_of(name) + "/_settings", settings);
}

Result<> Indexes::create(const Copy& copy) {
  const std::string name = index_name(copy);
  Json ours =
      Json::object({{"format", kIndexFormat}, {"owner", owner_}, {"copy", copy.id}, {"place", copy.layout.place}});

  // It starts with only the user's fields, so that it shows what the server's templates add. A generated field in this
  // request would override theirs.
  Json mapping = user_mapping(copy.layout);
  mapping.set("_meta", with_meta(mapping, ours));
  Json settings = user_settings(copy.layout);
  settings.set(kDurability, "request");
  const Json aliases = Json::object({{names_.all_indexes(), Json::object({{"is_hidden", true}})}});
  WT_ASSIGN(const Reply made,
            client_.send("PUT", path_of(name),
                         Json::object({{"mappings", mapping}, {"settings", settings}, {"aliases", aliases}})));
  if (made.error && made.error->type != "resource_already_exists_exception") {
    base::Failure failure = made.error->failure(client_.title(), "create an index for " + copy.layout.place);
    if (!made.failed_with(ServerError::Cause::kContent)) return failure;
    return std::move(failure).fix("check the table's `mapping` and `settings`, and the server's index templates");
  }

  WT_ASSIGN(const Json index, describe(copy));
  if (meta_of(index).has("uuid")) return {};
  if (index["aliases"].has(copy.layout.place)) {
    WT_TRY(drop({copy.id, copy.layout.place}));
    return base::fail("an index template gives each new index the alias {}, before it is filled", copy.layout.place)
        .fix("remove that alias from the template, since the sink sets it");
  }
  const Json& effective = index["settings"]["index"];
  ours.add("uuid", effective["uuid"]);
  ours.add("refresh_interval", effective["refresh_interval"]);
  ours.add("user_fields", field_types(index["mappings"]["properties"]));
  const Json fields = Json::object({{"_meta", with_meta(index["mappings"], std::move(ours))},
                                    {"properties", missing_fields(copy.shape, index["mappings"]["properties"])}});
  if (Result<> mapped =
          client_.change("map the columns of " + copy.layout.place, "PUT", path_of(name) + "/_mapping", fields);
      !mapped) {
    if (mapped.error().kind == base::ErrorKind::kTransient) return mapped;
    WT_TRY(drop({copy.id, copy.layout.place}));
    if (!mapped.error().fix.empty()) return mapped;
    return base::Failure(mapped.error()).fix("check the table's `mapping` and `settings`");
  }
  Json filling = Json::object({{kRefreshInterval, "-1"}});
  if (!effective.has("gc_deletes")) filling.add(kGcDeletes, kDeletedVersionLife);
  return put_settings(copy, filling);
}

Result<> Indexes::alter(const Copy& from, const Copy& to) {
  const std::string name = index_name(to);
  const Json before = user_settings(from.layout);
  const Json after = user_settings(to.layout);
  Json changed = Json::object();
  for (const std::string& key : after.keys()) {
    // publish() sets the refresh interval.
    if (after[key] != before[key] && key != kRefreshInterval) changed.add(key, after[key]);
  }
  if (!changed.keys().empty()) WT_TRY(put_settings(to, changed));
  WT_ASSIGN(const Json index, describe(to));
  const Json fields = missing_fields(to.shape, index["mappings"]["properties"]);
  if (fields.keys().empty()) return {};
  return client_.change("add fields to index " + name, "PUT", path_of(name) + "/_mapping",
                        Json::object({{"properties", fields}}));
}

Result<> Indexes::publish(const Copy& copy, std::vector<Json> actions) {
  const std::string name = index_name(copy);
  const std::string& place = copy.layout.place;
  WT_ASSIGN(const Json others, occupants(copy));
  const Json settings = user_settings(copy.layout);
  if (settings.has(kRefreshInterval)) {
    WT_TRY(put_settings(copy, Json::object({{kRefreshInterval, settings[kRefreshInterval]}})));
  } else if (!others.has(name)) {
    WT_ASSIGN(const Json index, describe(copy));
    WT_TRY(put_settings(copy, Json::object({{kRefreshInterval, meta_of(index)["refresh_interval"]}})));
  }
  if (others.has(name) && others.keys().size() == 1) return {};
  WT_TRY(client_.refresh(name));
  for (const std::string& other : others.keys()) {
    if (other == place) {
      actions.push_back(Json::object({{"remove_index", Json::object({{"index", other}})}}));
    } else if (other != name) {
      actions.push_back(alias_action("remove", other, place));
    }
  }
  // An alias can have only one write index, so of two sinks that want it at the same moment, one fails.
  actions.push_back(alias_action("add", name, place, {"is_write_index"}));
  return client_.change(fmt::format("point alias {} at index {}", place, name), "POST", "/_aliases",
                        Json::object({{"actions", Json::array(std::move(actions))}}));
}

Result<std::vector<keyed::FoundCopy>> Indexes::list() {
  WT_ASSIGN(const Reply reply,
            client_.send("GET", path_of(names_.all_indexes()) +
                                    "?filter_path=error,*.aliases,*.mappings._meta.waltide,*.settings.index.uuid,"
                                    "*.settings.index.history"));
  if (reply.error && !reply.failed_with(ServerError::Cause::kMissing))
    return reply.error->failure(client_.title(), "list the sink's indexes");
  std::vector<keyed::FoundCopy> copies;
  for (size_t at = 0; at < reply.json.keys().size(); ++at) {
    const std::string& name = reply.json.keys()[at];
    const Json& index = reply.json.items()[at];
    const Json& meta = meta_of(index);
    if (meta["owner"].text() != owner_) continue;
    WT_TRY(check_index_format(name, index));
    keyed::FoundCopy copy{meta["copy"].text(), meta["place"].text(), index["aliases"].has(meta["place"].text())};
    // One that was cloned or restored under another name is the user's.
    if (name != index_name(copy.place, copy.id)) continue;
    const Json& settings = index["settings"]["index"];
    if (settings.has("history") || (meta.has("uuid") && meta["uuid"] != settings["uuid"]))
      copy.id.insert(0, kRestoredPrefix);
    copies.push_back(std::move(copy));
  }
  return copies;
}

Result<> Indexes::drop(const keyed::FoundCopy& copy) {
  const std::string name =
      index_name(copy.place, copy.id.substr(copy.id.starts_with(kRestoredPrefix) ? kRestoredPrefix.size() : 0));
  WT_ASSIGN(const Reply reply, client_.send("DELETE", path_of(name)));
  // An index cannot be deleted while a snapshot is being taken of it. The core tries again.
  if (!reply.error || reply.failed_with(ServerError::Cause::kMissing) ||
      reply.error->type == "snapshot_in_progress_exception") {
    return {};
  }
  return reply.error->failure(client_.title(), "delete index " + name);
}

Result<Json> Indexes::user_fields(const Copy& copy) {
  WT_ASSIGN(const Json index, describe(copy));
  return meta_of(index)["user_fields"];
}

}  // namespace sinks::opensearch
