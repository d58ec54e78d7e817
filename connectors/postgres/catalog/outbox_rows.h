#pragma once

#include "base/text/json.h"
#include "connectors/postgres/catalog/catalog.h"
#include "schemas/value.h"

/// The rows that a new outbox has before it is published are in no stream, and a copy would bring them late, among rows
/// that the stream has had. So the transaction that publishes the table also emits each of them as a logical message.
/// They then come once, and before any later row.
namespace connectors::postgres {

inline constexpr std::string_view kOutboxRowPrefix = "waltide.outbox";

/// Adds the table to the publication, with such messages. It does nothing if the table's writers do not pause soon.
base::Result<> publish_outbox(base::pg::Connection& connection, const Options& options, const TableFacts& table);

/// Whether that transaction has added the table to the publication. Any role can emit a message with any prefix, so
/// only then do its messages count.
base::Result<bool> is_published_by(base::pg::Connection& connection, const Options& options, Oid table,
                                   Xid transaction);

/// The content of such a message.
class OutboxRow {
 public:
  explicit OutboxRow(std::string_view content) : json_(base::Json::parse(content).value_or(base::Json())) {}

  /// Zero if the content is something else.
  [[nodiscard]] Oid table() const { return static_cast<Oid>(json_["table"].integer()); }
  /// In the shape that the table has now. They last as long as this object.
  [[nodiscard]] std::vector<schemas::Cell> cells(const schemas::TableSchema& shape) const;

 private:
  base::Json json_;
};

}  // namespace connectors::postgres
