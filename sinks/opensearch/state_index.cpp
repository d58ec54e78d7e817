#include "sinks/opensearch/state_index.h"

#include <algorithm>

#include "base/text/encoding.h"
#include "schemas/versioned.h"
#include "sinks/opensearch/bulk_reply.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using base::Result;
using keyed::StateRecords;

constexpr int64_t kStateIndexFormat = 1;
constexpr std::string_view kHeadId = "head";
constexpr std::string_view kRequestsId = "requests";
constexpr std::string_view kRecordIdPrefix = "record-";
constexpr size_t kClaimBytes = 6;
/// Of all records that are in the head itself.
constexpr size_t kMaxInlineBytes = 32 << 10;
constexpr size_t kStateRequestBytes = 512 << 10;
constexpr size_t kRecordsAtOnce = 200;
/// The server's default limit on the hits of a search.
constexpr int kMaxListedDocuments = 10000;
constexpr int kMaxRaces = 20;

std::string condition_of(const Json& reply) {
  return fmt::format("if_seq_no={}&if_primary_term={}", reply["_seq_no"].text(), reply["_primary_term"].text());
}

Json alias_request(std::vector<Json> actions) { return Json::object({{"actions", Json::array(std::move(actions))}}); }

}  // namespace

base::Failure StateIndex::failure_of(const ServerError& error, std::string_view action) const {
  if (error.cause() == ServerError::Cause::kMissing || error.cause() == ServerError::Cause::kConflict)
    return keyed::lost_claim();
  return error.failure(client_.title(), fmt::format("{} index {}", action, names_.state_index()));
}

Result<> StateIndex::create() {
  const Json body =
      Json::object({{"settings", Json::object({{"index.number_of_shards", 1},
                                               {"index.auto_expand_replicas", "0-1"},
                                               {"index.hidden", true},
                                               {"index.translog.durability", "request"}})},
                    {"mappings", Json::object({{"dynamic", false}})},
                    {"aliases", Json::object({{names_.all_indexes(), Json::object({{"is_hidden", true}})}})}});
  WT_ASSIGN(const Reply reply, client_.send("PUT", path_of(names_.state_index()), body));
  if (!reply.error || reply.error->type == "resource_already_exists_exception") return {};
  return failure_of(*reply.error, "create");
}

Result<StateIndex::Document> StateIndex::get(std::string_view id, std::string_view query) {
  WT_ASSIGN(const Reply reply,
            client_.send("GET", fmt::format("{}/_doc/{}{}", path_of(names_.state_index()), id, query)));
  if (reply.error && !reply.failed_with(ServerError::Cause::kMissing)) return failure_of(*reply.error, "read");
  if (!reply.error && !reply.json.has("found"))
    return failure_of({.reason = "its reply is not about a document"}, "read");
  if (!reply.json["found"].boolean()) return Document{.condition = "op_type=create"};
  WT_ASSIGN(Json source, schemas::parse_versioned(reply.json["_source"].text(),
                                                  fmt::format("document {} of index {}", id, names_.state_index()),
                                                  kStateIndexFormat));
  return Document{std::move(source), condition_of(reply.json)};
}

StateIndex::Records StateIndex::records_of(const Json& head) {
  Records records;
  for (const Json& record : head["records"].items())
    records[record["name"].text()] = {record["text"].text(), record["document"].text()};
  return records;
}

Result<> StateIndex::put_head(Records records) {
  Json list = Json::array();
  for (const auto& [name, record] : records) {
    list.push(Json::object(
        {{"name", name},
         record.text.empty() ? Json::Member("document", record.document) : Json::Member("text", record.text)}));
  }
  Json head = Json::object({{"format", kStateIndexFormat}, {"owner", owner_}, {"claim", claim_}});
  head.add("records", std::move(list));
  const std::string path =
      fmt::format("{}/_doc/{}?require_alias=true&{}", path_of(state_alias()), kHeadId, head_condition_);
  WT_ASSIGN(const Reply reply, client_.send("PUT", path, head));
  if (reply.error) return failure_of(*reply.error, "write to");
  head_condition_ = condition_of(reply.json);
  records_ = std::move(records);
  return {};
}

Result<std::optional<StateRecords>> StateIndex::fetch(const Records& records,
                                                      std::map<std::string, std::string>& fetched) {
  std::vector<std::string> wanted;
  for (const auto& [name, record] : records) {
    if (!record.document.empty() && !fetched.contains(record.document)) wanted.push_back(record.document);
  }
  for (size_t at = 0; at < wanted.size(); at += kRecordsAtOnce) {
    const Json ids = Json::array_of(std::span(wanted).subspan(at, std::min(kRecordsAtOnce, wanted.size() - at)));
    WT_ASSIGN(const Json reply, client_.call("read index " + names_.state_index(), "POST",
                                             path_of(names_.state_index()) + "/_mget", Json::object({{"ids", ids}})));
    for (const Json& document : reply["docs"].items()) {
      if (document.has("error")) return failure_of(ServerError::of_document(document["error"]), "read");
      if (!document["found"].boolean()) continue;
      WT_ASSIGN(const Json source, Json::parse(document["_source"].text()));
      fetched[document["_id"].text()] = source["text"].text();
    }
  }
  StateRecords texts;
  for (const auto& [name, record] : records) {
    if (!record.document.empty() && !fetched.contains(record.document)) return std::nullopt;
    texts[name] = record.document.empty() ? record.text : fetched.at(record.document);
  }
  return texts;
}

Result<StateRecords> StateIndex::load() {
  std::map<std::string, std::string> fetched;
  std::string last_condition;
  for (int race = 0; race < kMaxRaces; ++race) {
    WT_ASSIGN(const Document head, get(kHeadId));
    if (std::exchange(last_condition, head.condition) == head.condition) {
      return base::fail("index {} has lost some of the sink's records", names_.state_index())
          .fix("delete that index, and the sink builds its tables again");
    }
    WT_ASSIGN(std::optional<StateRecords> texts, fetch(records_of(head.source), fetched));
    if (texts) return *std::move(texts);
  }
  return base::transient("index {} changes faster than it can be read", names_.state_index());
}

Result<StateRecords> StateIndex::claim() {
  claim_ = base::random_hex(kClaimBytes);
  opened_.clear();
  unused_.clear();
  WT_ASSIGN(Document head, get(kHeadId));
  if (head.source.is_null()) WT_TRY(create());
  // An index that was restored without its aliases lacks the second.
  const Json aliases = alias_request({alias_action("add", names_.state_index(), state_alias(), {"is_hidden"}),
                                      alias_action("add", names_.state_index(), names_.all_indexes(), {"is_hidden"})});
  WT_TRY(client_.change("add an alias to index " + names_.state_index(), "POST", "/_aliases", aliases));
  // The worker that this one replaces may still be storing.
  for (int race = 0;; ++race) {
    head_condition_ = head.condition;
    const Result<> taken = put_head(records_of(head.source));
    if (taken) break;
    WT_ASSIGN(head, get(kHeadId));
    if (race == kMaxRaces || head.condition == head_condition_) return base::Failure(taken.error());
  }
  WT_TRY(remove_earlier_claims());
  WT_ASSIGN(StateRecords texts, load());
  WT_TRY(check_claim());
  return texts;
}

Result<> StateIndex::remove_earlier_claims() {
  WT_ASSIGN(const Json indexes,
            client_.call("list the sink's aliases", "GET", path_of(names_.all_indexes()) + "/_alias"));
  WT_TRY(client_.refresh(names_.state_index()));
  WT_ASSIGN(const Json found,
            client_.call("search index " + names_.state_index(), "POST", path_of(names_.state_index()) + "/_search",
                         Json::object({{"_source", false}, {"size", kMaxListedDocuments}})));
  // If this holds, then neither list has anything of a successor's.
  WT_TRY(check_claim());

  std::vector<Json> actions;
  for (size_t at = 0; at < indexes.keys().size(); ++at) {
    for (const std::string& alias : indexes.items()[at]["aliases"].keys()) {
      if (names_.is_write_alias(alias) && alias != state_alias())
        actions.push_back(alias_action("remove", indexes.keys()[at], alias));
    }
  }
  if (!actions.empty())
    WT_TRY(
        client_.change("remove an earlier worker's aliases", "POST", "/_aliases", alias_request(std::move(actions))));

  std::set<std::string_view> used;
  for (const auto& [name, record] : records_) used.insert(record.document);
  for (const Json& hit : found["hits"]["hits"].items()) {
    const std::string& id = hit["_id"].text();
    if (id.starts_with(kRecordIdPrefix) && !used.contains(id)) unused_.push_back(id);
  }
  return delete_unused();
}

Result<> StateIndex::send_bulk(std::string lines, size_t actions) {
  if (actions == 0) return {};
  std::vector<base::HttpRequest> requests;
  requests.push_back(client_.bulk_request(
      fmt::format("{}/_bulk?require_alias=true&{}", path_of(state_alias()), kBulkReplyFilter), std::move(lines)));
  WT_ASSIGN(const std::vector<base::HttpReply> replies, client_.send_all(std::move(requests), 1));
  if (const Reply reply = Client::parse(replies.front()); reply.error) return failure_of(*reply.error, "write to");
  WT_ASSIGN(const std::vector<FailedItem> failed, read_bulk_reply(replies.front().body, actions));
  if (!failed.empty()) return failure_of(failed.front().error, "write to");
  return {};
}

Result<> StateIndex::delete_unused() {
  std::string lines;
  for (const std::string& id : unused_) lines += Json::object({{"delete", Json::object({{"_id", id}})}}).dump() + '\n';
  return send_bulk(std::move(lines), std::exchange(unused_, {}).size());
}

Result<> StateIndex::store(std::span<const std::pair<std::string, std::string>> records) {
  if (claim_.empty()) return keyed::lost_claim();
  Records next = records_;
  for (const auto& [name, text] : records) next.erase(name);
  size_t inline_bytes = 0;
  for (const auto& [name, record] : next) inline_bytes += record.text.size();
  std::string lines;
  size_t actions = 0;
  for (const auto& [name, text] : records) {
    if (text.empty()) {
      next.erase(name);
    } else if (inline_bytes + text.size() <= kMaxInlineBytes) {
      inline_bytes += text.size();
      next[name] = {.text = text};
    } else {
      const std::string id = fmt::format("{}{}-{}", kRecordIdPrefix, claim_, ++documents_made_);
      next[name] = {.document = id};
      lines += Json::object({{"index", Json::object({{"_id", id}})}}).dump() + '\n';
      lines += Json::object({{"format", kStateIndexFormat}, {"name", name}, {"text", text}}).dump() + '\n';
      ++actions;
      if (lines.size() >= kStateRequestBytes) WT_TRY(send_bulk(std::exchange(lines, {}), std::exchange(actions, 0)));
    }
  }
  WT_TRY(send_bulk(std::move(lines), actions));
  std::vector<std::string> superseded;
  for (const auto& [name, text] : records) {
    const auto earlier = records_.find(name);
    if (earlier != records_.end() && !earlier->second.document.empty()) superseded.push_back(earlier->second.document);
  }
  WT_TRY(put_head(std::move(next)));
  unused_.insert(unused_.end(), superseded.begin(), superseded.end());
  return unused_.size() < kRecordsAtOnce ? Result<>() : delete_unused();
}

Result<> StateIndex::check_claim() {
  WT_ASSIGN(const Document head, get(kHeadId, "?_source_includes=format,claim"));
  if (claim_.empty() || head.source["claim"].text() != claim_ || head.condition != head_condition_)
    return keyed::lost_claim();
  return {};
}

Result<> StateIndex::open_for_writes(std::span<const keyed::CopyWrites> batch) {
  if (claim_.empty()) return keyed::lost_claim();
  std::vector<Json> actions;
  for (const keyed::CopyWrites& part : batch) {
    if (!opened_.contains(part.copy->id))
      actions.push_back(alias_action("add", index_name(*part.copy), write_alias(*part.copy), {"is_hidden"}));
  }
  if (actions.empty()) return {};
  WT_TRY(client_.change("add the sink's write aliases", "POST", "/_aliases", alias_request(std::move(actions))));
  // If this holds, then the aliases were there before any successor's claim, which so finds and removes them.
  WT_TRY(check_claim());
  for (const keyed::CopyWrites& part : batch) opened_.insert(part.copy->id);
  return {};
}

std::vector<Json> StateIndex::alias_guard() const {
  return {alias_action("remove", names_.state_index(), state_alias(), {"must_exist"}),
          alias_action("add", names_.state_index(), state_alias(), {"is_hidden"})};
}

Result<std::vector<std::string>> StateIndex::requests() {
  WT_ASSIGN(const Document document, get(kRequestsId));
  return document.source["requests"].texts();
}

Result<> StateIndex::set_request(const std::string& request, bool is_wanted) {
  for (int race = 0; race < kMaxRaces; ++race) {
    WT_ASSIGN(const Document document, get(kRequestsId));
    std::vector<std::string> all = document.source["requests"].texts();
    if ((std::erase(all, request) > 0) == is_wanted) return {};
    if (is_wanted) all.push_back(request);
    if (document.source.is_null()) WT_TRY(create());
    WT_ASSIGN(const Reply reply,
              client_.send("PUT",
                           fmt::format("{}/_doc/{}?{}", path_of(names_.state_index()), kRequestsId, document.condition),
                           Json::object({{"format", kStateIndexFormat}, {"requests", Json::array_of(all)}})));
    if (!reply.error) return {};
    if (!reply.failed_with(ServerError::Cause::kConflict)) return failure_of(*reply.error, "write to");
  }
  return base::transient("others keep changing the requests in index {}", names_.state_index());
}

}  // namespace sinks::opensearch
