#include "schemas/formats/debezium/envelope.h"

#include "base/text/encoding.h"
#include "schemas/formats/debezium/java_text.h"

namespace schemas::debezium {
namespace {

/// The release whose events ours are compared with. Some consumers parse it.
constexpr std::string_view kVersion = "3.7.1.Final";

std::string json_string(std::string_view text) {
  std::string json;
  append_string(json, text);
  return json;
}

const std::string& run_id() {
  static const std::string kId =
      fmt::format("{}-{}-4{}-8{}-{}", base::random_hex(4), base::random_hex(2), base::random_hex(2).substr(1),
                  base::random_hex(2).substr(1), base::random_hex(6));
  return kId;
}

}  // namespace

SourceBlock::SourceBlock(const Format& format, std::string_view database, const TableName& table)
    : start_(fmt::format(R"(,"source":{{"version":"{}","connector":"postgresql","name":{},"ts_ms":)", kVersion,
                         json_string(format.topic_prefix))),
      database_member_(fmt::format(R"(,"db":{},"sequence":)", json_string(database))),
      table_members_(
          fmt::format(R"(,"schema":{},"table":{},"txId":)", json_string(table.schema), json_string(table.table))) {}

void SourceBlock::append(std::string& out, const Event& event) const {
  const WalDetail* wal = event.wal;
  const int64_t micros = wal != nullptr ? wal->commit_us : event.commit_ms * 1000;
  append_member(out, start_, micros / 1000);
  out += wal != nullptr       ? R"(,"snapshot":"false")"
         : event.stamp.resync ? R"(,"snapshot":"incremental")"
                              : R"(,"snapshot":"true")";
  out += database_member_;
  if (wal != nullptr) {
    append_member(out, R"("[\")", wal->previous_commit_end.value);
    append_member(out, R"(\",\")", wal->lsn.value);
    out += R"(\"]")";
  } else {
    out += event.stamp.resync ? R"("[null,null]")" : R"("[null,\"0\"]")";
  }
  append_member(out, R"(,"ts_us":)", micros);
  append_member(out, R"(,"ts_ns":)", micros * 1000);
  if (wal != nullptr) {
    append_member(out, table_members_, event.xid);
    append_member(out, R"(,"lsn":)", wal->lsn.value);
  } else {
    // A change that commits after a row was copied can have begun at any LSN, and some consumers keep the highest.
    out += table_members_;
    out += event.stamp.resync ? R"(null,"lsn":null)" : R"(null,"lsn":0)";
  }
  if (wal == nullptr || wal->origin.empty()) return void(out += R"(,"xmin":null,"origin":null,"origin_lsn":null})");
  out += R"(,"xmin":null,"origin":)";
  append_string(out, wal->origin);
  append_member(out, R"(,"origin_lsn":)", wal->origin_lsn.value);
  out += '}';
}

std::vector<Header> context_headers(const Format& format) {
  return {{"__debezium.context.connectorLogicalName", format.topic_prefix},
          {"__debezium.context.taskId", "0"},
          {"__debezium.context.connectorName", "postgresql"},
          {"__debezium.context.runId", run_id()}};
}

std::string transaction_id(const Event& event) { return fmt::format("{}:{}", event.xid, event.wal->lsn.value); }

void append_transaction(std::string& out, const Event& event, EventOrder order) {
  if (order.in_transaction == 0) return void(out += R"(,"transaction":null)");
  out += fmt::format(R"(,"transaction":{{"id":"{}","total_order":{},"data_collection_order":{}}})",
                     transaction_id(event), order.in_transaction, order.in_table);
}

std::string wrapper_start(const std::string& schema) { return fmt::format(R"({{"schema":{},"payload":)", schema); }

}  // namespace schemas::debezium
