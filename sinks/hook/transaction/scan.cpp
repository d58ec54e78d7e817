#include "sinks/hook/transaction/scan.h"

#include "stream/client/errors.h"

namespace sinks::hook {

base::Result<> scan_transactions(TransactionReader::Context context, const stream::Offsets& starts,
                                 const std::function<base::Result<>(TransactionReader::Step)>& visit) {
  Catalog& catalog = context.catalog;
  WT_TRY(check_one_source(catalog.spec()));
  stream::Offsets next = starts;
  context.is_due = [&, is_due = std::move(context.is_due)](const stream::TopicPartition& partition,
                                                           const RecordLocation& location) {
    return starts.contains(partition) && location.offset >= starts.at(partition) && is_due(partition, location);
  };
  TransactionReader reader(std::move(context));
  WT_TRY(reader.spans().open());
  if (const std::optional<base::Error> mismatch = reader.plans().mismatch()) return base::Failure(*mismatch);
  WT_ASSIGN(stream::Offsets ends, catalog.client().offsets_at(partitions_of(catalog.topics(), stream::kLatest)));
  next.merge(ends);
  WT_TRY(reader.spans().seek(next));
  while (reader.is_in_span() || !reader.spans().has_caught_up()) {
    WT_ASSIGN(std::vector<TransactionReader::Step> steps, reader.read(stream::Client::kDefaultTimeout));
    if (reader.is_idle()) return stream::no_answer("read the marks of the sink's source");
    for (TransactionReader::Step& step : steps) WT_TRY(visit(std::move(step)));
    if (reader.lookup_error() || reader.halt())
      return base::Failure(reader.halt() ? *reader.halt() : *reader.lookup_error());
  }
  return {};
}

}  // namespace sinks::hook
