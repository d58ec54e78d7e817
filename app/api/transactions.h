#pragma once

#include "base/text/json.h"
#include "stream/native/transaction_admin.h"

/// The routes for the transactions of Kafka's clients. `admin` is null in a process that is no node.
namespace app {

base::Result<base::Json> list_transactions(const stream::native::TransactionAdmin* admin);
base::Result<base::Json> abort_transaction(const stream::native::TransactionAdmin* admin, const base::Json& request);

}  // namespace app
