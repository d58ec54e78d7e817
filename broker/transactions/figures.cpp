#include "broker/transactions/figures.h"

#include "broker/handlers/api.h"
#include "broker/replication/replicas.h"
#include "broker/transactions/coordinator.h"

namespace broker {

TransactionFigures TransactionFigures::of(Services& services) {
  TransactionFigures figures;
  const int64_t now_ms = services.scheduler.unix_ms();
  services.transactions.for_each(true, [&](const std::string& /*id*/, const Transaction& transaction) {
    if (!transaction.is_open()) return;
    ++figures.open;
    figures.oldest_age_ms = std::max(figures.oldest_age_ms, now_ms - transaction.started_at_ms());
  });
  const int64_t cutoff_ms = now_ms - services.transactions.options().max_timeout.count();
  services.replicas.for_each([&](Partition& partition) {
    const TransactionIndex& index = partition.log().transactions();
    const auto is_overdue = [&](const auto& open) { return index.producer(open.second).active_at_ms < cutoff_ms; };
    if (partition.leads() && std::ranges::any_of(index.open(), is_overdue)) ++figures.overdue_partitions;
  });
  return figures;
}

}  // namespace broker
