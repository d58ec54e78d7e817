#pragma once

#include <functional>

#include "base/tasks/scheduler.h"
#include "broker/transactions/messages.h"
#include "controller/metadata/metadata.h"

namespace broker {

class Replicas;

/// What both sides of transactions need of their broker.
struct TransactionHost {
  base::Scheduler& scheduler;
  const controller::Metadata& metadata;
  Replicas& replicas;
  /// The message arrives in a later task, if at all, also at this broker.
  std::function<void(NodeId, TransactionMessage)> send;
};

}  // namespace broker
