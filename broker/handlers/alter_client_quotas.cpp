#include <cmath>

#include "base/text/text.h"
#include "broker/handlers/admin.h"
#include "broker/protocol/quota_messages.h"

namespace broker {
namespace {

Answer<std::string> user_of_entity(const std::vector<QuotaEntity>& entity) {
  if (entity.size() != 1 || entity[0].type != kUserEntity) {
    return reject(ErrorCode::kInvalidRequest,
                  "A quota is for a user, or for the default user. Leave out client ids and IP addresses.");
  }
  if (entity[0].name == controller::kEveryUser)
    return reject(ErrorCode::kInvalidRequest, "* is no user. Name the default user instead.");
  return entity[0].name.value_or(std::string(controller::kEveryUser));
}

Answer<int64_t> whole_rate(const AlterClientQuotasRequest::Change& change) {
  // This rounds up to a number that no int64_t holds.
  constexpr auto kUnlimited = static_cast<double>(controller::Quota::kUnlimited);
  if (change.value == kUnlimited) return controller::Quota::kUnlimited;
  if (change.value >= 1 && change.value < kUnlimited && change.value == std::floor(change.value))
    return static_cast<int64_t>(change.value);
  return reject(ErrorCode::kInvalidRequest, "Give {} as a whole number of bytes a second, from 1 up.", change.key);
}

Answer<controller::QuotaEdit> to_quota_edit(const std::vector<AlterClientQuotasRequest::Change>& changes) {
  controller::QuotaEdit edit;
  for (const auto& change : changes) {
    const auto* direction = std::ranges::find(controller::kDirections, change.key, quota_key);
    if (direction == controller::kDirections.end()) {
      return reject(ErrorCode::kInvalidRequest, "There is no quota '{}'. Set producer_byte_rate or consumer_byte_rate.",
                    base::abbreviate(change.key, 100));
    }
    const auto [entry, is_new] = edit.try_emplace(*direction);
    if (!is_new) return reject(ErrorCode::kInvalidRequest, "{} is named twice.", change.key);
    if (change.remove) continue;
    const Answer<int64_t> rate = whole_rate(change);
    if (!rate) return std::unexpected(rate.error());
    entry->second = *rate;
  }
  return edit;
}

Answer<> alter_quota(controller::Proposal& proposal, const AlterClientQuotasRequest::Entry& entry,
                     AlterClientQuotasResponse::Entry& /*answer*/) {
  const Answer<std::string> user = user_of_entity(entry.entity);
  if (!user) return std::unexpected(user.error());
  const Answer<controller::QuotaEdit> edit = to_quota_edit(entry.changes);
  if (!edit) return std::unexpected(edit.error());
  return to_answer(proposal.edit_quota(*user, *edit));
}

void handle(const ControllerServices& controller, const Call& call, AlterClientQuotasRequest& request) {
  std::map<std::vector<QuotaEntity>, size_t> places;
  std::vector<AlterClientQuotasRequest::Entry> entries;
  std::vector<AlterClientQuotasResponse::Entry> answers;
  for (AlterClientQuotasRequest::Entry& entry : request.entries) {
    const auto [place, is_new] = places.try_emplace(entry.entity, answers.size());
    if (is_new) {
      answers.push_back({.entity = entry.entity});
      entries.push_back(std::move(entry));
    } else {
      set_error(answers[place->second], reject(ErrorCode::kInvalidRequest, "It is named twice. Name it once."));
    }
    set_error(answers[place->second], call.check_cluster(Operation::kAlterConfigs));
  }
  decide_each<AlterClientQuotasResponse>(controller.change, call, std::move(entries), std::move(answers),
                                         request.validate_only, alter_quota);
}

}  // namespace

const Api kAlterClientQuotasApi = controller_api_of<AlterClientQuotasRequest, handle>();

}  // namespace broker
