#include "app/demo/services.h"

#include "app/cli/common/output.h"
#include "base/text/json.h"

namespace app {
namespace {

std::string narrate(const std::string& sink, const base::Json& message) {
  const base::Json& order = message["after"];
  const std::string& id = order["id"].text();
  if (sink == "payment") return fmt::format("payment   charges {} for order {}", order["total"].text(), id);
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
  WT_ASSIGN(services->address_, base::reserve_loopback_address());
  WT_ASSIGN(services->server_, HttpServer::start(services->address_, routes));
  return services;
}

HttpServer::Reply Services::receive(const std::string& sink, const std::string& body) {
  const base::Result<base::Json> message = base::Json::parse(body);
  if (!message) return {400, message.error().text()};
  const std::scoped_lock lock(mutex_);
  ++received_[sink];
  print_line("  " + narrate(sink, *message));
  return {.body = "ok"};
}

std::map<std::string, size_t> Services::received() const {
  const std::scoped_lock lock(mutex_);
  return received_;
}

}  // namespace app
