#include "app/cli/cluster/transaction.h"

#include <map>

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "base/text/duration_text.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

Result<Json> fetch_transactions(const std::string& server) {
  WT_ASSIGN(const std::string body, http_get(server, "/v1/transactions"));
  return Json::parse(body);
}

/// As in "carts:0,2 orders:1".
std::string transaction_partitions_text(const Json& transaction) {
  constexpr size_t kMostListed = 8;
  std::map<std::string, std::vector<std::string>> topics;
  for (const Json& partition : transaction["partitions"].items())
    topics[partition["topic"].text()].push_back(partition["partition"].text());
  std::vector<std::string> words;
  words.reserve(topics.size());
  for (const auto& [topic, indexes] : topics) {
    words.push_back(indexes.size() > kMostListed ? fmt::format("{} ({} partitions)", topic, indexes.size())
                                                 : fmt::format("{}:{}", topic, base::join(indexes, ",")));
  }
  return base::join(words, " ");
}

std::string transaction_table(const std::vector<Json>& transactions) {
  const auto span = [](const Json& ms) {
    return ms.is_null() ? "-" : base::duration_text(static_cast<double>(ms.integer()) / 1000);
  };
  std::vector<std::vector<std::string>> rows = {{"TRANSACTION", "STATE", "PRODUCER", "AGE", "TIMEOUT", "PARTITIONS"}};
  for (const Json& each : transactions) {
    const bool has_id = !each["id"].is_null();
    rows.push_back({has_id ? printable(each["id"].text()) : "-", each["state"].text(), each["producer_id"].text(),
                    (has_id ? "" : "at least ") + span(each["age_ms"]), span(each["timeout_ms"]),
                    transaction_partitions_text(each)});
  }
  return format_table(rows);
}

/// Shows the transaction and asks. The request is then for that one, and not for a later one of its producer.
Result<> confirm_abort(const TransactionArguments& arguments, Json& request) {
  WT_ASSIGN(const Json answer, fetch_transactions(arguments.server));
  for (const Json& each : answer["transactions"].items()) {
    if (each["id"] != request["id"] ||
        (arguments.producer_id && each["producer_id"].text() != request["producer_id"].text()))
      continue;
    fmt::print(stderr, "{}\n\n", transaction_table({each}));
    if (!each["started_ms"].is_null()) request.set("started_ms", each["started_ms"]);
    return confirm("Abort it, and discard what it has written?", "aborted");
  }
  return base::fail("no such transaction is open{}", answer["partial"].boolean() ? " at the brokers that answer" : "")
      .fix("`{}` shows them", base::waltide_command("transaction list"));
}

}  // namespace

Result<> transaction_list_command(const TransactionArguments& arguments) {
  WT_ASSIGN(Json answer, fetch_transactions(arguments.server));
  Json shown = Json::array();
  for (const Json& each : answer["transactions"].items()) {
    const auto is_of_topic = [&](const Json& partition) { return partition["topic"].text() == arguments.topic; };
    if (arguments.topic.empty() || std::ranges::any_of(each["partitions"].items(), is_of_topic)) shown.push(each);
  }
  answer.set("transactions", shown);
  print_line(arguments.json ? answer.dump() : transaction_table(shown.items()));
  if (arguments.json) return {};
  if (answer["partial"].boolean()) {
    fmt::print(stderr,
               "\nSome may be missing, since a broker does not answer or a partition has no leader. See `{}`.\n",
               base::waltide_command("cluster status"));
  }
  for (const Json& each : shown.items()) {
    if (each["state"].text() != "hanging") continue;
    fmt::print(stderr,
               "\nA hanging transaction holds read_committed consumers back until you abort it, as with `{}`.\n",
               base::waltide_command("transaction abort --producer-id {}", each["producer_id"].text()));
    break;
  }
  return {};
}

Result<> transaction_abort_command(const TransactionArguments& arguments) {
  if (arguments.id.empty() != arguments.producer_id.has_value())
    return base::bad_usage("it must name one transaction").fix("give its id, or --producer-id for one that has none");
  Json request = arguments.producer_id ? Json::object({{"producer_id", *arguments.producer_id}})
                                       : Json::object({{"id", arguments.id}});
  if (!arguments.yes) WT_TRY(confirm_abort(arguments, request));
  WT_ASSIGN(const Json answer, http_act(arguments.server, "/v1/transactions/abort", request));
  print_line(arguments.json          ? answer.dump()
             : arguments.producer_id ? fmt::format("Aborted the transaction of producer {}", *arguments.producer_id)
                                     : "Aborted transaction " + printable(arguments.id));
  return {};
}

}  // namespace app
