#pragma once

#include "base/text/json.h"
#include "base/text/text.h"
#include "schemas/format.h"
#include "schemas/formats/debezium/format.h"

/// The parts that Debezium's changes, logical messages and transaction boundaries have in common.
namespace schemas::debezium {

/// Writes the member `source` of an envelope.
class SourceBlock {
 public:
  /// `table` is empty for a logical message.
  SourceBlock(const Format& format, std::string_view database, const TableName& table);

  /// With the comma before it.
  void append(std::string& out, const Event& event) const;

 private:
  std::string start_;
  std::string database_member_;
  std::string table_members_;
};

/// The headers `__debezium.context.*`. They borrow from `format`.
std::vector<Header> context_headers(const Format& format);

/// The transaction's id and the LSN that the stream has reached, with a colon between them.
std::string transaction_id(const Event& event);

/// The member `transaction`, with the comma before it.
void append_transaction(std::string& out, const Event& event, EventOrder order);

/// What comes before a key or a value that has its schema around it. A brace comes after it.
std::string wrapper_start(const std::string& schema);

void append_member(std::string& out, std::string_view start, std::integral auto number) {
  out += start;
  base::append_number(out, number);
}

}  // namespace schemas::debezium
