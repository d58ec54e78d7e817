#pragma once

#include "app/http/http_server.h"
#include "broker/node.h"
#include "stream/avro/registry_address.h"
#include "stream/client/client.h"
#include "stream/native/transaction_admin.h"

namespace app {

/// Gives the schema registry of a topic. For any thread.
using FindRegistry = std::function<stream::RegistryAddress(const std::string& topic)>;

/// `routes` with the console's files, and with the routes that look into the topics, groups and transactions. `names`
/// is the value of --http-names. `node` and `transactions` are null in a process that uses another cluster's brokers.
HttpServer::Routes with_console(HttpServer::Routes routes, const stream::Client& client, std::string_view names,
                                const broker::Node* node = nullptr,
                                const stream::native::TransactionAdmin* transactions = nullptr,
                                const FindRegistry& find_registry = {});

}  // namespace app
