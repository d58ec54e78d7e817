#include "sinks/opensearch/client.h"

#include "base/net/http_status.h"
#include "sinks/opensearch/names.h"

namespace sinks::opensearch {

using base::HttpRequest;
using base::Json;
using base::Result;

Result<Client> Client::open(const Server& server, const keyed::TargetConfig::Access& access) {
  WT_ASSIGN(auto endpoint, keyed::HttpEndpoint::open(server.title, server.url, access.tls, access.stop));
  return Client(server, access.stop, std::move(endpoint));
}

HttpRequest Client::make(std::string method, std::string path, const char* type, std::string body) const {
  HttpRequest request{std::move(method), std::move(path), {{"Content-Type", type}}, std::move(body)};
  if (!api_key_.empty()) request.headers.emplace_back("Authorization", "ApiKey " + api_key_);
  return request;
}

HttpRequest Client::request(std::string method, std::string path, const Json& body) const {
  return make(std::move(method), std::move(path), "application/json", body.is_null() ? "" : body.dump());
}

HttpRequest Client::bulk_request(std::string path, std::string lines) const {
  return make("POST", std::move(path), "application/x-ndjson", std::move(lines));
}

Result<std::vector<base::HttpReply>> Client::send_all(std::vector<HttpRequest> requests, size_t at_once) {
  return endpoint_->call_all(std::move(requests), at_once);
}

Reply Client::parse(const base::HttpReply& reply) {
  Json json = Json::parse(reply.body, "_source").value_or(Json());
  const bool is_absent_document = reply.status == base::http::kNotFound && json.has("found");
  if ((reply.status / 100 == 2 && json.type() == Json::Type::kObject) || is_absent_document) return {std::move(json)};
  ServerError error = ServerError::of(reply.status, json["error"]);
  if (reply.status / 100 == 2) error.reason = "its reply is not JSON";
  return {.error = std::move(error)};
}

Result<Reply> Client::send(std::string method, std::string path, const Json& body) {
  WT_ASSIGN(const base::HttpReply reply, endpoint_->call(request(std::move(method), std::move(path), body)));
  return parse(reply);
}

Result<Json> Client::call(std::string_view action, std::string method, std::string path, const Json& body) {
  WT_ASSIGN(Reply reply, send(std::move(method), std::move(path), body));
  if (reply.error) return reply.error->failure(title_, action);
  return std::move(reply.json);
}

Result<> Client::change(std::string_view action, std::string method, std::string path, const Json& body) {
  WT_ASSIGN(const Json reply, call(action, std::move(method), std::move(path), body));
  // Elasticsearch can apply some of a request's alias actions and report the others so.
  if (reply["acknowledged"].boolean() && !reply["errors"].boolean()) return {};
  return base::transient("{} was asked to {}, and has not confirmed it", title_, action)
      .fix("see how busy and how healthy its cluster is");
}

Result<> Client::refresh(const std::string& index) {
  WT_ASSIGN(const Json reply, call("refresh index " + index, "POST", path_of(index) + "/_refresh"));
  if (reply["_shards"]["failed"].integer() == 0 && reply["_shards"]["successful"].integer() > 0) return {};
  return base::transient("{} could not refresh every shard of index {}", title_, index)
      .fix("see how busy and how healthy its cluster is");
}

Json alias_action(const char* verb, const std::string& index, const std::string& alias,
                  std::initializer_list<const char*> options) {
  Json action = Json::object({{"index", index}, {"alias", alias}});
  for (const char* option : options) action.add(option, true);
  return Json::object({{verb, std::move(action)}});
}

}  // namespace sinks::opensearch
