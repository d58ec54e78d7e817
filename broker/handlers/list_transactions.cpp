#include "broker/handlers/api.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

/// With two that Kafka passes through, and no transaction here does.
bool is_transaction_state(std::string_view name) {
  for (uint8_t state = 0; state <= std::to_underlying(TransactionState::kCompleteAbort); ++state) {
    if (name == name_of(TransactionState(state))) return true;
  }
  return name == "Dead" || name == "PrepareEpochFence";
}

void handle(Services& services, const Call& call, ListTransactionsRequest& request) {
  services.transactions.refresh();
  if (services.transactions.is_loading())
    return call.reply(ListTransactionsResponse{.error = ErrorCode::kCoordinatorLoadInProgress});
  ListTransactionsResponse response;
  const std::set<std::string, std::less<>> states(request.states.begin(), request.states.end());
  const std::set<int64_t> producer_ids(request.producer_ids.begin(), request.producer_ids.end());
  std::ranges::remove_copy_if(states, std::back_inserter(response.unknown_states), is_transaction_state);
  const bool only_open = !states.empty() && std::ranges::all_of(states, [](const std::string& state) {
    return state == name_of(TransactionState::kOngoing) || state.starts_with("Prepare");
  });
  const int64_t now_ms = services.scheduler.unix_ms();
  services.transactions.for_each(only_open, [&](const std::string& id, const Transaction& transaction) {
    const std::string_view state = name_of(transaction.state());
    if (!states.empty() && !states.contains(state)) return;
    if (!producer_ids.empty() && !producer_ids.contains(transaction.producer().id)) return;
    if (request.open_longer_than_ms >= 0 && now_ms - transaction.started_at_ms() <= request.open_longer_than_ms) return;
    if (call.check_transactional_id(Operation::kDescribe, id)) {
      response.transactions.push_back({id, transaction.producer().id, std::string(state)});
    }
  });
  call.reply(response);
}

}  // namespace

const Api kListTransactionsApi = api_of<ListTransactionsRequest, handle>();

}  // namespace broker
