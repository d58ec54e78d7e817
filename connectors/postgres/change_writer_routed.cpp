/// The part of ChangeWriter that passes outboxes, logical messages and the ends of transactions to the RoutedWriter.

#include "connectors/postgres/catalog/outbox_rows.h"
#include "connectors/postgres/change_writer.h"

namespace connectors::postgres {

base::Result<> ChangeWriter::write_outbox(Route& route, schemas::Op op, schemas::Position position,
                                          std::span<schemas::Cell> sent_row) {
  if (op != schemas::Op::kInsert) return {};
  schemas::Event event = start_event(op, position);
  const schemas::Row row =
      event.after.emplace(route.new_rows.changes_nothing() ? sent_row : route.new_rows.apply(sent_row));
  WT_ASSIGN(const bool is_routed, routed_.write_outbox(*route.outbox, *route.shape, event));
  if (is_routed) return {};
  wal_.after.assign(row.begin(), row.end());
  new_key_.clear();
  route.table->encoder->append_key(new_key_, row);
  return write(*route.table, event, new_key_);
}

base::Result<> ChangeWriter::take_message(const LogicalMessage& message) {
  if (stream_position_.is_retracing()) return {};
  const bool is_captured = routed_.captures(message.prefix);
  if (!message.is_transactional || !stream_position_.transaction()) {
    if (is_captured) routed_.skip_message(message.prefix);
    return {};
  }
  const schemas::Position position = writer_.position(stream_position_.transaction()->commit_lsn, ++messages_);
  if (message.prefix == kOutboxRowPrefix) return take_first_row(message.content, position);
  if (!is_captured) return {};
  return routed_.write_message(start_event(schemas::Op::kInsert, position), message.prefix, message.content);
}

base::Result<> ChangeWriter::take_first_row(std::string_view content, schemas::Position position) {
  const OutboxRow row(content);
  if (!first_rows_) {
    WT_ASSIGN(first_rows_, router_.route_first_rows(row.table(), *stream_position_.transaction(), position));
  }
  if (!first_rows_ || first_rows_->outbox == nullptr) return {};
  std::vector<schemas::Cell> cells = row.cells(first_rows_->sent);
  return write_outbox(*first_rows_, schemas::Op::kInsert, position, cells);
}

base::Result<> ChangeWriter::end_transaction() {
  const Begin& transaction = *stream_position_.transaction();
  first_rows_.reset();
  WT_TRY(router_.end_transaction(transaction));
  const schemas::WalDetail at_begin{.lsn = begin_lsn_};
  schemas::Event begin = start_event(schemas::Op::kInsert, writer_.position(transaction.commit_lsn, 0));
  begin.wal = &at_begin;
  return routed_.write_boundaries(begin,
                                  start_event(schemas::Op::kInsert, writer_.position(transaction.commit_lsn, 1)));
}

}  // namespace connectors::postgres
