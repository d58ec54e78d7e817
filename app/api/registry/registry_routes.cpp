#include "app/api/registry/registry_routes.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "app/api/registry/subject_rights.h"
#include "app/http/reply.h"
#include "base/net/http_status.h"
#include "stream/registry/registry_store.h"

namespace app {
namespace {

namespace registry = schemas::registry;
using base::Json;
using Answer = stream::RegistryStore::Answer;

constexpr const char* kRegistryType = "application/vnd.schemaregistry.v1+json";
/// A browser lets no other site's page send any of these.
constexpr auto kRegistryRequestTypes = std::to_array<std::string_view>(
    {kRegistryType, "application/vnd.schemaregistry+json", kJsonType, "application/octet-stream"});
/// Brokers that do not answer must not tie up the connections that health checks need.
constexpr ptrdiff_t kMaxRegistryCalls = 192;

HttpServer::Reply registry_error(int status, int code, std::string_view message) {
  return {status, Json::object({{"error_code", code}, {"message", message}}).dump(), kRegistryType};
}

HttpServer::Reply registry_reply(const Answer& answer) {
  if (answer) return {base::http::kOk, answer->dump(), kRegistryType};
  return registry_error(answer.error().http_status(), std::to_underlying(answer.error().code), answer.error().message);
}

/// One of the HTTP server's own refusals, in the form that the registry's clients read.
HttpServer::Reply translated_refusal(const HttpServer::Reply& refusal) {
  const Json json = Json::parse(refusal.body).value_or(Json());
  base::Error error{.message = json["error"].text(), .fix = json["fix"].text()};
  if (refusal.status == base::http::kUnauthorised) error.fix = "set the client's basic.auth.user.info to USER:PASSWORD";
  return registry_error(refusal.status, refusal.status, error.text());
}

std::string_view audited_action(registry::Operation operation) {
  using enum registry::Operation;
  if (operation == kRegister) return "/registry/register";
  if (operation == kDeleteSubject || operation == kDeleteVersion) return "/registry/delete";
  return operation == kSetLevel || operation == kUnsetLevel ? "/registry/config" : "/registry/mode";
}

/// The audit log's entry for one write. A producer registers its schema each time that it starts, so a write that
/// succeeds without a change gets none.
class AuditedWrite {
 public:
  AuditedWrite(AuditLog& log, const HttpServer::Request& request, const registry::Call& call)
      : log_(log),
        call_(call),
        entry_(audit_entry_of(audited_action(call.operation), {}, request.caller.user, request.credentials)) {
    entry_.subject = call.subject;
    if (call.is_permanent) entry_.details.add("permanent", true);
    if (call.settings.level) entry_.details.add("level", registry::name_of(*call.settings.level));
    if (call.settings.mode) entry_.details.add("mode", registry::name_of(*call.settings.mode));
  }

  void begin() {
    if (!std::exchange(is_begun_, true)) entry_ = log_.begin(entry_);
  }

  /// For a caller that had no right to try.
  void refuse(const HttpServer::Reply& reply) { log_.refuse(entry_, reply); }

  void finish(const Answer& answer) {
    if (answer && !is_begun_) return;
    begin();
    if (answer && answer->has("id")) entry_.details.add("id", (*answer)["id"]);
    if (answer && call_.operation == registry::Operation::kDeleteVersion) entry_.details.add("version", *answer);
    log_.finish(entry_, registry_reply(answer));
  }

 private:
  AuditLog& log_;
  const registry::Call& call_;
  AuditEntry entry_;
  bool is_begun_ = false;
};

class RegistryService {
 public:
  RegistryService(const stream::Client& client, const broker::Node* node, AuditLog& audit_log)
      : store_(client, stream::RegistryStore::Creation::kOnAnyCall), node_(node), audit_log_(audit_log) {}

  HttpServer::Reply serve(const HttpServer::Request& request) {
    registry::Refusable<registry::Call> call = registry::Call::parse(request.method, request.path, request.query);
    if (request.caller.refusal) return refuse_caller(request, call, translated_refusal(*request.caller.refusal));
    if (!call) return registry_reply(std::unexpected(call.error()));
    if (!request.body.empty() && std::ranges::count(kRegistryRequestTypes, request.content_type) == 0) {
      return registry_error(base::http::kUnsupportedType, base::http::kUnsupportedType,
                            fmt::format("the request is not marked as JSON. Send Content-Type: {}", kRegistryType));
    }
    call->accepts_new_fields = !request.header("Confluent-Accept-Unknown-Properties").empty();
    const registry::Refusable<> understood = call->read_body(request.body);
    const SubjectRights rights(node_, request.caller, request.credentials.host);
    if (const auto allowed = rights.check(*call); !allowed)
      return refuse_caller(request, call, registry_reply(std::unexpected(allowed.error())));

    const auto answer_by = [&](const std::function<base::Result<Answer>()>& ask) {
      return understood ? ask_store(ask) : std::unexpected(understood.error());
    };
    if (!call->is_write()) {
      const auto is_visible = [&](const std::string& subject) { return rights.may_see(subject); };
      return registry_reply(answer_by([&] { return store_.read(*call, is_visible); }));
    }
    AuditedWrite audited(audit_log_, request, *call);
    const Answer answer = answer_by([&] { return store_.write(*call, [&] { audited.begin(); }); });
    audited.finish(answer);
    return registry_reply(answer);
  }

 private:
  HttpServer::Reply refuse_caller(const HttpServer::Request& request, const registry::Refusable<registry::Call>& call,
                                  HttpServer::Reply reply) {
    if (call && call->is_write()) AuditedWrite(audit_log_, request, *call).refuse(reply);
    return reply;
  }

  Answer ask_store(const std::function<base::Result<Answer>()>& ask) {
    const bool has_room = busy_.fetch_add(1) < kMaxRegistryCalls;
    base::Result<Answer> answer =
        has_room ? ask()
                 : base::transient("{} requests are already waiting for the brokers", kMaxRegistryCalls)
                       .fix("try again in a moment");
    --busy_;
    if (answer) return *std::move(answer);
    const bool may_pass = answer.error().kind == base::ErrorKind::kTransient;
    return registry::refuse(may_pass ? registry::Code::kUnavailable : registry::Code::kStoreFailed, "{}",
                            answer.error().text());
  }

  stream::RegistryStore store_;
  const broker::Node* node_;
  AuditLog& audit_log_;
  std::atomic<ptrdiff_t> busy_ = 0;
};

}  // namespace

void add_registry_routes(HttpServer::Routes& routes, const stream::Client& client, const broker::Node* node,
                         AuditLog& audit_log) {
  routes.services["/registry"] = [service = std::make_shared<RegistryService>(client, node, audit_log)](
                                     const HttpServer::Request& request) { return service->serve(request); };
}

}  // namespace app
