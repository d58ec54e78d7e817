#include "tests/support/registry_client.h"

#include <httplib.h>

namespace support {

RegistryClient::Reply RegistryClient::ask(const std::string& method, const std::string& path,
                                          const base::Json& body) const {
  httplib::Client client(server);
  client.set_read_timeout(60);
  if (!user.empty()) client.set_basic_auth(user, password);
  httplib::Request request;
  request.method = method;
  request.path = "/registry" + path;
  if (!body.is_null()) {
    request.body = body.dump();
    request.set_header("Content-Type", content_type);
  }
  const httplib::Result result = client.send(request);
  if (!result) return {};
  return {result->status, base::Json::parse(result->body).value_or(base::Json())};
}

RegistryClient::Reply RegistryClient::add(const std::string& subject, const std::string& schema) const {
  return ask("POST", "/subjects/" + subject + "/versions", base::Json::object({{"schema", schema}}));
}

}  // namespace support
