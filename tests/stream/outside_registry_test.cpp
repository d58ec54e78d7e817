#include <gmock/gmock.h>

#include "base/net/address.h"
#include "stream/avro/registry_client.h"
#include "tests/support/endpoint.h"
#include "tests/support/expect.h"

namespace stream {
namespace {

using support::error_of;
using support::must;
using testing::HasSubstr;

class OutsideRegistry : public testing::Test {
 protected:
  void answer(int status, const std::string& body) {
    endpoint.script([=](const auto&) { return support::Endpoint::Reply{.status = status, .body = body}; });
  }

  support::Endpoint endpoint;
  const std::shared_ptr<schemas::registry::SchemaRegistry> registry =
      open_outside_registry({.url = endpoint.url("/api/"), .user = "ann", .password = "hunter2"});
};

TEST_F(OutsideRegistry, IsCalledInConfluentsProtocolWithTheLogin) {
  answer(200, R"({"id": 7, "guid": "x"})");
  EXPECT_EQ(must(registry->register_schema("a/b-value", R"("int")")), 7);
  const support::Endpoint::Request request = endpoint.requests().at(0);
  EXPECT_EQ(request.method + " " + request.target, "POST /api/subjects/a%2Fb-value/versions");
  EXPECT_EQ(request.body, R"({"schema":"\"int\""})");
  EXPECT_EQ(request.header("authorization"), "Basic YW5uOmh1bnRlcjI=");
  EXPECT_EQ(request.header("content-type"), "application/vnd.schemaregistry.v1+json");

  answer(404, R"({"error_code": 40403, "message": "Schema 9 not found"})");
  EXPECT_EQ(must(open_outside_registry({.url = endpoint.url(), .token = "abc"})->schema_by_id(9)), std::nullopt);
  EXPECT_EQ(endpoint.requests().at(1).header("authorization"), "Bearer abc");
}

TEST_F(OutsideRegistry, IsAskedToResolveReferences) {
  endpoint.script([](const support::Endpoint::Request& request) {
    return support::Endpoint::Reply{.body = request.target.ends_with("?format=resolved")
                                                ? R"({"schema": "whole"})"
                                                : R"({"schema": "part", "references": [{"name": "A"}]})"};
  });
  EXPECT_EQ(must(registry->schema_by_id(1)), "whole");
  answer(200, R"({"schema": "syntax = \"proto3\";", "schemaType": "PROTOBUF"})");
  EXPECT_THAT(error_of(registry->schema_by_id(2)), HasSubstr("the schema is Protobuf"));
}

TEST_F(OutsideRegistry, FailsWithTheCauseAndWithoutTheSecret) {
  using enum base::ErrorKind;
  const std::tuple<int, const char*, base::ErrorKind, const char*> examples[] = {
      {409, R"({"error_code": 409, "message": "field n has no default"})", kPermanent, "409: field n has no default"},
      {401, "", kPermanent, "refuses the login"},
      {503, "<html>", kTransient, "status 503"},
      {500, R"({"error_code": 50001, "message": "ann:hunter2 is locked"})", kTransient, "status 500"},
      {404, R"({"error_code": 404, "message": "HTTP 404 Not Found"})", kPermanent, "no answer of a schema registry"},
      {200, "<html>", kPermanent, "no answer of a schema registry"},
  };
  for (const auto& [status, body, kind, cause] : examples) {
    answer(status, body);
    const base::Error error = registry->register_schema("s", "{}").error();
    EXPECT_EQ(error.kind, kind) << status;
    EXPECT_THAT(error.text(), testing::AllOf(HasSubstr(cause), testing::Not(HasSubstr("hunter2"))));
  }
  const std::string closed = "http://ann:hunter2@" + must(base::reserve_loopback_address()).text();
  const base::Error error = open_outside_registry({.url = closed})->schema_by_id(1).error();
  EXPECT_EQ(error.kind, kTransient);
  EXPECT_THAT(error.text(), testing::AllOf(HasSubstr("cannot reach"), testing::Not(HasSubstr("hunter2"))));
}

TEST(OutsideRegistryOverTls, NeedsItsAuthorityAndGetsTheClientsCertificate) {
  const support::Certificates certificates;
  support::Endpoint endpoint(certificates, true);
  endpoint.script([](const auto&) { return support::Endpoint::Reply{.body = R"({"schema": "\"int\""})"}; });
  EXPECT_THAT(error_of(open_outside_registry({.url = endpoint.url()})->schema_by_id(1)), HasSubstr("not trusted"));
  const RegistryAddress trusted{.url = endpoint.url(),
                                .tls = {certificates.ca(), certificates.cert(), certificates.key()}};
  EXPECT_EQ(must(open_outside_registry(trusted)->schema_by_id(1)), R"("int")");
}

}  // namespace
}  // namespace stream
