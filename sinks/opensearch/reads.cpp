#include "sinks/opensearch/reads.h"

#include <tuple>

#include "sinks/opensearch/names.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using base::Result;

constexpr size_t kPageDocuments = 500;
constexpr const char* kScrollLife = "5m";

Result<> visit_document(const std::string& index, const Json& document, const DocumentVisitor& visit) {
  if (document.has("_source")) return visit(document["_id"].text(), document["_source"].text());
  return base::fail("index {} keeps no `_source`, so it cannot be compared", index).fix("enable that in its mapping");
}

/// A scroll is used because the two servers differ in their API for a point in time.
Result<> follow_scroll(Client& client, const std::string& index, const DocumentVisitor& visit, std::string& scroll) {
  const std::string action = "search index " + index;
  WT_ASSIGN(Json page, client.call(action, "POST",
                                   fmt::format("{}/_search?scroll={}&allow_partial_search_results=false",
                                               path_of(index), kScrollLife),
                                   Json::object({{"size", kPageDocuments}, {"sort", "_doc"}})));
  const int64_t total = page["hits"]["total"]["value"].integer();
  for (int64_t seen = 0;;) {
    scroll = page["_scroll_id"].text();
    const std::vector<Json>& hits = page["hits"]["hits"].items();
    for (const Json& hit : hits) WT_TRY(visit_document(index, hit, visit));
    seen += std::ssize(hits);
    if (page["timed_out"].boolean() || page["_shards"]["failed"].integer() > 0 || (hits.empty() && seen < total)) {
      return base::transient("{} has returned only some of the documents of index {}", client.title(), index)
          .fix("see how busy and how healthy its cluster is");
    }
    if (hits.empty()) return {};
    WT_ASSIGN(page, client.call(action, "POST", "/_search/scroll",
                                Json::object({{"scroll", kScrollLife}, {"scroll_id", scroll}})));
  }
}

}  // namespace

Result<> scan_documents(Client& client, const std::string& index, const DocumentVisitor& visit) {
  WT_TRY(client.refresh(index));
  std::string scroll;
  const Result<> outcome = follow_scroll(client, index, visit, scroll);
  // If this fails, the scroll expires by itself.
  if (!scroll.empty()) std::ignore = client.send("DELETE", "/_search/scroll", Json::object({{"scroll_id", scroll}}));
  return outcome;
}

Result<> get_documents(Client& client, const std::string& index, std::span<const std::string> ids,
                       const DocumentVisitor& visit) {
  const std::string action = "read index " + index;
  for (size_t at = 0; at < ids.size(); at += kPageDocuments) {
    const Json page = Json::array_of(ids.subspan(at, std::min(kPageDocuments, ids.size() - at)));
    WT_ASSIGN(const Json reply, client.call(action, "POST", path_of(index) + "/_mget", Json::object({{"ids", page}})));
    for (const Json& document : reply["docs"].items()) {
      if (document.has("error")) return ServerError::of_document(document["error"]).failure(client.title(), action);
      if (document["found"].boolean()) WT_TRY(visit_document(index, document, visit));
    }
  }
  return {};
}

}  // namespace sinks::opensearch
