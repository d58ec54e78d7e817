#include <algorithm>

#include "broker/handlers/admin.h"
#include "broker/protocol/security_messages.h"

namespace broker {
namespace {

using ScramRequest = AlterUserScramCredentialsRequest;
using base::ScramCredential;
using enum ErrorCode;

constexpr size_t kMaxSaltBytes = 1024;

/// A deletion has no iterations, salt or password.
struct Change {
  ScramRequest::Upsertion asked;
  bool deletes = false;
};

Answer<> alter(controller::Proposal& proposal, const Change& change, ScramRequest::Response::User& /*answer*/) {
  const ScramRequest::Upsertion& asked = change.asked;
  if (std::ranges::count(base::kScramHashes, asked.hash) == 0)
    return reject(kUnsupportedSaslMechanism, "The mechanism is unknown.");
  if (const auto valid = controller::validate_user_name(asked.name); !valid) {
    return reject(kUnacceptableCredential, "{}", valid.error().message);
  }
  const controller::User* known = proposal.metadata().access().find_user(asked.name);
  controller::User user = known == nullptr ? controller::User() : *known;
  const bool had_it =
      std::erase_if(user.credentials, [&](const ScramCredential& each) { return each.hash == asked.hash; }) > 0;
  if (change.deletes && !had_it) return reject(kResourceNotFound, "The user has no such credential.");
  if (!change.deletes) {
    if (asked.iterations < ScramCredential::kLeastIterations || asked.iterations > ScramCredential::kMostIterations ||
        asked.salt.bytes.empty() || asked.salt.bytes.size() > kMaxSaltBytes || asked.salted_password.bytes.empty()) {
      return reject(kUnacceptableCredential, "Give a password, a salt of up to {} bytes, and {} to {} iterations.",
                    kMaxSaltBytes, ScramCredential::kLeastIterations, ScramCredential::kMostIterations);
    }
    user.credentials.push_back(
        ScramCredential::of_salted(asked.hash, asked.salt.bytes, asked.iterations, asked.salted_password.bytes));
  }
  return to_answer(proposal.put_user(asked.name, std::move(user)));
}

void handle(const ControllerServices& controller, const Call& call, ScramRequest& request) {
  std::map<std::string, std::vector<Change>> by_user;
  for (const auto& [name, hash] : request.deletions) by_user[name].push_back({{name, hash}, true});
  for (const ScramRequest::Upsertion& upsertion : request.upsertions) by_user[upsertion.name].push_back({upsertion});
  std::vector<Change> changes;
  std::vector<ScramRequest::Response::User> answers;
  for (auto& [name, own] : by_user) {
    ScramRequest::Response::User& answer = answers.emplace_back(name);
    if (own.size() > 1) set_error(answer, reject(kDuplicateResource, "A request can change a user only once."));
    set_error(answer, call.check_cluster(Operation::kAlter));
    changes.push_back(std::move(own.front()));
  }
  decide_each<ScramRequest::Response>(controller.change, call, std::move(changes), std::move(answers), false, alter);
}

}  // namespace

const Api kAlterUserScramCredentialsApi = controller_api_of<AlterUserScramCredentialsRequest, handle>();

}  // namespace broker
