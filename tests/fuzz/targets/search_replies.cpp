// A search server's reply to a bulk request, and a document that it returns.

#include "base/assert.h"
#include "sinks/opensearch/bulk_reply.h"
#include "sinks/opensearch/client.h"
#include "sinks/opensearch/document.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/targets/sample_table.h"

namespace fuzz {
namespace {

void run(std::string_view input) {
  namespace search = sinks::opensearch;
  constexpr size_t kActions = 2;
  static const schemas::TableSchema kTable = sample_table();
  static const search::DocumentCodec kCodec(kTable, {});
  const std::string body(input);
  WT_ASSERT(kCodec.entry("1", body).cells.size() == kTable.columns.size());
  WT_ASSERT(search::Client::parse({.status = 400, .body = body}).error);
  const auto failed = search::read_bulk_reply(body, kActions);
  if (!failed) return;
  for (const search::FailedItem& item : *failed) {
    WT_ASSERT(item.place < kActions && !item.error.failure("server", "write").error().message.empty());
    const std::string column = kCodec.column_in(item.error.reason);
    WT_ASSERT(column.empty() || kTable.find_column(column));
  }
}

std::vector<std::string> seeds() {
  return {R"({"items":[{"delete":{"status":404}},{"index":{"status":400,"error":{"type":"mapper_parsing_exception",)"
          R"("reason":"failed to parse field [day]","caused_by":{"reason":"no date"}}}}]})",
          R"({"id":1,"name":"a","tags":["b",null]})", R"({"error":"no handler"})"};
}

}  // namespace

const Target kSearchReplies{"search_replies", run, seeds};

}  // namespace fuzz
