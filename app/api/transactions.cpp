#include "app/api/transactions.h"

#include <array>

#include "app/api/component_control.h"
#include "app/api/request_fields.h"
#include "app/http/request_keys.h"
#include "base/clock.h"
#include "base/tasks/optional_json.h"
#include "base/text/command_text.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::native::OpenTransaction;
using stream::native::TransactionAdmin;

/// In the order of their enumeration.
constexpr std::array<std::string_view, 5> kTransactionStates = {"ongoing", "committing", "aborting", "hanging",
                                                                "unknown"};
constexpr size_t kMaxQuotedIdBytes = 255;
constexpr base::Seconds kSlowBrokerTimeout{8};

Result<TransactionAdmin::Listing> open_transactions(const TransactionAdmin* admin) {
  if (admin != nullptr) return admin->list();
  return base::fail("this process only runs a pipeline").fix("ask a node of the cluster for its transactions");
}

Json transaction_json(const OpenTransaction& transaction) {
  Json partitions = Json::array();
  for (const auto& [place, first_offset] : transaction.partitions) {
    partitions.push(Json::object(
        {{"topic", place.topic}, {"partition", place.partition}, {"first_offset", base::json_or_null(first_offset)}}));
  }
  return Json::object({{"id", base::json_or_null(transaction.id)},
                       {"state", kTransactionStates.at(std::to_underlying(transaction.state))},
                       {"producer_id", transaction.producer_id},
                       {"started_ms", transaction.id ? Json(transaction.started_at_ms) : Json()},
                       {"age_ms", std::max<int64_t>(0, base::unix_ms() - transaction.started_at_ms)},
                       {"timeout_ms", base::json_or_null(transaction.timeout_ms)},
                       {"partitions", partitions}});
}

Result<> check_abortable(const OpenTransaction& transaction, std::optional<int64_t> started_ms) {
  if (started_ms && transaction.started_at_ms != *started_ms) {
    return base::fail("that transaction has ended, and its producer has begun another")
        .fix("`{}` shows what is open now", base::waltide_command("transaction list"));
  }
  if (transaction.state == OpenTransaction::State::kCommitting) {
    return base::fail("the transaction has committed, and can no longer be aborted")
        .fix("it ends once each of its partitions has a leader and enough replicas: see `{}`",
             base::waltide_command("cluster status"));
  }
  return {};
}

}  // namespace

Result<Json> list_transactions(const TransactionAdmin* admin) {
  WT_ASSIGN(const TransactionAdmin::Listing listing, open_transactions(admin));
  Json transactions = Json::array();
  for (const OpenTransaction& transaction : listing.transactions) transactions.push(transaction_json(transaction));
  return Json::object({{"transactions", transactions}, {"partial", listing.is_partial}});
}

Result<Json> abort_transaction(const TransactionAdmin* admin, const Json& request) {
  WT_TRY(expect_keys(request, {"id", "producer_id", "started_ms"}));
  WT_ASSIGN(const std::string id, text_field(request, "id"));
  WT_ASSIGN(const std::optional<int64_t> producer_id, count_field(request, "producer_id"));
  WT_ASSIGN(const std::optional<int64_t> started_ms, count_field(request, "started_ms"));
  if (id.empty() != producer_id.has_value())
    return base::bad_usage("the request needs either an 'id' or a 'producer_id'");

  const auto is_meant = [&](const OpenTransaction& transaction) {
    return producer_id ? !transaction.id && transaction.producer_id == *producer_id : transaction.id == id;
  };
  TransactionAdmin::Listing listing;
  WT_TRY(await(kSlowBrokerTimeout, [&]() -> Result<bool> {
    WT_ASSIGN(listing, open_transactions(admin));
    return !listing.is_partial || std::ranges::any_of(listing.transactions, is_meant);
  }));
  const auto found = std::ranges::find_if(listing.transactions, is_meant);
  if (found == listing.transactions.end()) {
    const std::string what = producer_id
                                 ? fmt::format("no hanging transaction of producer {}", *producer_id)
                                 : fmt::format("no open transaction '{}'", base::abbreviate(id, kMaxQuotedIdBytes));
    if (listing.is_partial) {
      return base::transient("the brokers that answer know {}", what)
          .fix("start those that `{}` shows to be down, and try again", base::waltide_command("cluster status"));
    }
    return base::fail("there is {}", what)
        .fix("`{}` shows what is open now", base::waltide_command("transaction list"));
  }
  WT_TRY(check_abortable(*found, started_ms));
  if (found->state != OpenTransaction::State::kAborting) WT_TRY(admin->abort(*found));
  return Json::object({{"aborted", transaction_json(*found)}});
}

}  // namespace app
