#include "app/demo/services.h"

#include "app/cli/common/output.h"
#include "base/text/json.h"

namespace app {
namespace {

/// What the payment service finds in one transaction.
struct Purchase {
  base::Json order;
  base::Json customer;
  size_t items = 0;
};

Purchase purchase_in(const base::Json& transaction) {
  Purchase purchase;
  for (const base::Json& event : transaction["events"].items()) {
    if (event["source"]["table"].text() == "orders") {
      purchase.order = event["after"];
      purchase.customer = event["lookups"]["customer"];
    } else if (event["after"]["order_id"] == purchase.order["id"]) {
      ++purchase.items;
    }
  }
  return purchase;
}

std::string narrate_payment(const Purchase& purchase) {
  return fmt::format("payment   charges {} for order {} with {} items, billed to {} at {}",
                     purchase.order["total"].text(), purchase.order["id"].text(), purchase.items,
                     purchase.customer["name"].text(), purchase.customer["address"].text());
}

std::string narrate(const std::string& sink, const base::Json& message) {
  const base::Json& order = message["after"];
  const std::string& id = order["id"].text();
  if (sink == "payment") return narrate_payment(purchase_in(message));
  if (sink == "shipping") return fmt::format("shipping  packs order {}", id);
  if (sink == "notify") {
    return fmt::format("notify    order {} went from {} to {}", id, message["before"]["status"].text(),
                       order["status"].text());
  }
  return "SLACK     " + message["text"].text();
}

}  // namespace

base::Result<std::unique_ptr<Services>> Services::start() {
  std::unique_ptr<Services> services(new Services());
  HttpServer::Routes routes;
  for (const std::string sink : {"payment", "shipping", "notify", "low_stock"}) {
    services->received_[sink] = 0;
    routes.post["/" + sink] = [&self = *services, sink](const std::string& body) { return self.receive(sink, body); };
  }
  services->received_["payment items"] = 0;
  WT_ASSIGN(services->address_, base::reserve_loopback_address());
  WT_ASSIGN(services->server_, HttpServer::start(services->address_, routes));
  return services;
}

HttpServer::Reply Services::receive(const std::string& sink, const std::string& body) {
  const base::Result<base::Json> message = base::Json::parse(body);
  if (!message) return {400, message.error().text()};
  const std::scoped_lock lock(mutex_);
  ++received_[sink];
  if (const Purchase purchase = purchase_in(*message); purchase.customer.has("address"))
    received_["payment items"] += purchase.items;
  print_line("  " + narrate(sink, *message));
  return {.body = "ok"};
}

std::map<std::string, size_t> Services::received() const {
  const std::scoped_lock lock(mutex_);
  return received_;
}

}  // namespace app
