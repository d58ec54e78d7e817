#include "controller/metadata/proposal.h"

namespace controller {

Decided<> Proposal::put_user(const std::string& name, User user) {
  if (Decided<> valid = validate_user_name(name); !valid) return valid;
  const Access& access = metadata_.access();
  if (access.find_user(name) == nullptr && access.users.size() + records_.size() >= kMaxUsers) {
    return refuse(Refusal::Kind::kForbidden, "A cluster has at most {} users. Delete some.", kMaxUsers);
  }
  records_.emplace_back(UserChanged{name, std::move(user)});
  return {};
}

void Proposal::remove_user(const std::string& name) {
  if (metadata_.access().find_user(name) == nullptr) return;
  records_.emplace_back(UserChanged{name});
  remove_acls({.principal = fmt::format("{}{}", kUserPrefix, name)});
  if (metadata_.quotas().by_user.contains(name)) records_.emplace_back(QuotaChanged{name});
}

Decided<> Proposal::add_acl(const Acl& acl) {
  if (Decided<> valid = validate(acl); !valid) return valid;
  const std::set<Acl>& acls = metadata_.access().acls;
  if (acls.contains(acl)) return {};
  if (acls.size() + records_.size() >= kMaxAcls) {
    return refuse(Refusal::Kind::kForbidden, "A cluster has at most {} ACLs. Use prefixes.", kMaxAcls);
  }
  records_.emplace_back(AclChanged{acl});
  return {};
}

std::vector<Acl> Proposal::remove_acls(const AclFilter& filter) {
  std::vector<Acl> removed;
  for (const Acl& acl : metadata_.access().acls) {
    if (!filter.selects(acl)) continue;
    records_.emplace_back(AclChanged{acl, false});
    removed.push_back(acl);
  }
  return removed;
}

}  // namespace controller
