#include "app/api/registry/subject_rights.h"

#include "base/text/command_text.h"

namespace app {
namespace {

namespace registry = schemas::registry;

/// A subject that is not named after a topic's keys or values counts as a topic of its own name.
std::string_view topic_of_subject(std::string_view subject) {
  for (const std::string_view ending : {"-key", "-value"}) {
    if (subject.ends_with(ending)) return subject.substr(0, subject.size() - ending.size());
  }
  return subject;
}

controller::Operation right_needed_for(const registry::Call& call) {
  using enum registry::Operation;
  if (!call.is_write()) return controller::Operation::kDescribe;
  if (call.operation == kRegister) return controller::Operation::kWrite;
  const bool deletes = call.operation == kDeleteSubject || call.operation == kDeleteVersion;
  return deletes ? controller::Operation::kDelete : controller::Operation::kAlterConfigs;
}

}  // namespace

SubjectRights::SubjectRights(const broker::Node* node, const HttpServer::Caller& caller, const std::string& host)
    : permission_(caller.permission), caller_{caller.user, host} {
  if (node == nullptr || permission_ == HttpServer::Permission::kAdminister) return;
  node->inspect_access([&](const controller::Access& access) {
    if (const controller::User* user = access.find_user(caller.user)) access_.users[caller.user].role = user->role;
    for (const std::string_view name : {std::string_view(caller.user), std::string_view("*")}) {
      const controller::Acl first{.principal = fmt::format("{}{}", controller::kUserPrefix, name)};
      for (auto acl = access.acls.lower_bound(first); acl != access.acls.end() && acl->principal == first.principal;
           ++acl)
        access_.acls.insert(*acl);
    }
  });
}

bool SubjectRights::allows(controller::Operation operation, std::string_view subject) const {
  return access_.allows(caller_, operation, controller::Resource::kTopic, topic_of_subject(subject));
}

bool SubjectRights::may_see(const std::string& subject) const {
  return permission_ >= HttpServer::Permission::kRead || allows(controller::Operation::kDescribe, subject);
}

registry::Refusable<> SubjectRights::check(const registry::Call& call) const {
  using enum registry::Operation;
  if (permission_ == HttpServer::Permission::kAdminister) return {};
  if (!call.is_write() && (call.subject.empty() || may_see(call.subject))) return {};
  // Whoever can import can use up the ids, which all subjects share.
  const bool is_about_import =
      call.operation == kSetMode || call.operation == kUnsetMode || (call.is_write() && call.id);
  if (call.subject.empty() || is_about_import) {
    return registry::refuse(registry::Code::kForbidden, "this needs the role admin");
  }
  const controller::Operation needed = right_needed_for(call);
  if (allows(needed, call.subject)) return {};
  const std::string_view right = controller::operation_name(needed);
  const std::string_view topic = topic_of_subject(call.subject);
  return registry::refuse(registry::Code::kForbidden,
                          "user {} lacks the right '{}' on topic {}. An admin can give it with `{}`", caller_.user,
                          right, topic, base::waltide_command("acl add {} {} --topic {}", caller_.user, right, topic));
}

}  // namespace app
