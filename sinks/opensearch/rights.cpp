#include "sinks/opensearch/rights.h"

#include "base/text/encoding.h"
#include "sinks/opensearch/bulk_reply.h"
#include "sinks/opensearch/config.h"
#include "sinks/opensearch/mapping.h"
#include "sinks/opensearch/names.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using base::Result;

constexpr size_t kProbesAtOnce = 4;
constexpr size_t kProbeIdBytes = 6;
/// Above that of any real template, which it would otherwise clash with.
constexpr int kProbeTemplatePriority = 2'000'000'000;

/// `index` does not exist.
Result<> probe_index(Client& client, const std::string& index, const std::string& alias,
                     const std::string& write_alias) {
  const std::string path = path_of(index);
  const Json aliases = Json::array({alias_action("add", index, alias), alias_action("add", index, write_alias)});
  const std::vector<std::pair<const char*, base::HttpRequest>> probes = {
      {"create",
       client.request("PUT", path, Json::object({{"settings", Json::object({{"index.number_of_shards", 0}})}}))},
      {"describe", client.request("GET", path)},
      {"map", client.request("PUT", path + "/_mapping", Json::object({{"properties", Json::object()}}))},
      {"change the settings of", client.request("PUT", path + "/_settings", Json::object({{kRefreshInterval, "1s"}}))},
      {"add aliases to", client.request("POST", "/_aliases", Json::object({{"actions", aliases}}))},
      {"refresh", client.request("POST", path + "/_refresh")},
      {"search", client.request("POST", path + "/_search", Json::object({{"size", 0}}))},
      {"delete", client.request("DELETE", path)},
      {"write to",
       client.bulk_request(fmt::format("{}/_bulk?require_alias=true&{}", path_of(write_alias), kBulkReplyFilter),
                           "{\"index\":{\"_id\":\"probe\"}}\n{}\n")}};
  std::vector<base::HttpRequest> requests;
  requests.reserve(probes.size());
  for (const auto& [verb, request] : probes) requests.push_back(request);
  WT_ASSIGN(const std::vector<base::HttpReply> replies, client.send_all(std::move(requests), kProbesAtOnce));
  for (size_t at = 0; at < probes.size(); ++at) {
    std::optional<ServerError> error = Client::parse(replies[at]).error;
    if (!error && at + 1 == probes.size()) {
      WT_ASSIGN(const std::vector<FailedItem> failed, read_bulk_reply(replies[at].body, 1));
      if (!failed.empty()) error = failed.front().error;
    }
    if (error && error->cause() != ServerError::Cause::kMissing && error->cause() != ServerError::Cause::kContent)
      return error->failure(client.title(), fmt::format("{} an index such as {}", probes[at].first, index));
  }
  return {};
}

/// Only a warning, since the mapping may rely on an analyser that one of the server's templates brings. A login that
/// may not simulate templates gets none.
Result<std::optional<base::Error>> try_mapping(Client& client, const keyed::Copy& copy, const std::string& index) {
  const Json mapping = user_mapping(copy.layout);
  const Json settings = user_settings(copy.layout);
  if (mapping.keys().empty() && settings.keys().empty()) return std::nullopt;
  const Json body = Json::object({{"index_patterns", Json::array({index})},
                                  {"priority", kProbeTemplatePriority},
                                  {"template", Json::object({{"mappings", mapping}, {"settings", settings}})}});
  WT_ASSIGN(const Reply reply, client.send("POST", "/_index_template/_simulate", body));
  if (!reply.failed_with(ServerError::Cause::kContent)) return std::nullopt;
  return reply.error->failure(client.title(), "take the `mapping` and `settings` of table " + copy.shape.name.text())
      .fix("correct them, unless an index template has what they lack")
      .error();
}

}  // namespace

Result<std::vector<base::Error>> probe_rights(Client& client, const std::string& owner,
                                              std::span<const keyed::Copy> copies) {
  const OwnerNames names(owner);
  const std::string id = base::random_hex(kProbeIdBytes);
  const std::string write_alias = names.write_alias(id, id);
  WT_TRY(probe_index(client, fmt::format("{}-{}", names.state_index(), id), names.all_indexes(), write_alias));
  std::vector<base::Error> warnings;
  for (const keyed::Copy& copy : copies) {
    const std::string index = index_name(copy.layout.place, id);
    WT_TRY(probe_index(client, index, copy.layout.place, write_alias));
    WT_ASSIGN(std::optional<base::Error> warning, try_mapping(client, copy, index));
    if (warning) warnings.push_back(*std::move(warning));
    const Json mapping = user_mapping(copy.layout);
    for (const std::string& field : unused_fields(copy.shape, mapping["properties"])) {
      warnings.push_back(base::fail("the `mapping` of table {} has the field {}, which is none of its columns",
                                    copy.shape.name.text(), field)
                             .fix("check its spelling, unless an ingest pipeline fills it")
                             .error());
    }
  }
  return warnings;
}

}  // namespace sinks::opensearch
