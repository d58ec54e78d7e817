#pragma once

#include "app/http/http_server.h"
#include "broker/node.h"
#include "controller/metadata/access.h"
#include "schemas/registry/call.h"

namespace app {

/// What one caller may do in the schema registry. An admin may do anything, and a reader may see everything. Beyond
/// that, a subject goes by the ACLs of its topic, so a producer or a consumer needs no other role.
class SubjectRights {
 public:
  /// `node` is null in a process that has no ACLs.
  SubjectRights(const broker::Node* node, const HttpServer::Caller& caller, const std::string& host);

  [[nodiscard]] schemas::registry::Refusable<> check(const schemas::registry::Call& call) const;
  [[nodiscard]] bool may_see(const std::string& subject) const;

 private:
  [[nodiscard]] bool allows(controller::Operation operation, std::string_view subject) const;

  HttpServer::Permission permission_;
  controller::Caller caller_;
  controller::Access access_;  ///< Only what is about this caller.
};

}  // namespace app
