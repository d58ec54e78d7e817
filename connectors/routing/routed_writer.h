#pragma once

#include "connectors/log/log_writer.h"
#include "connectors/routing/outbox_router.h"
#include "schemas/formats/avro/record_converter.h"

namespace connectors {

/// Writes what goes to a source's routed topics: the events of outboxes, logical messages, and the boundaries of
/// transactions. An `event` gives the transaction and the position. For one thread.
class RoutedWriter {
 public:
  /// What it has not written as its settings say.
  struct Trouble {
    uint64_t unrouted_events = 0;
    std::vector<std::string> warnings;  ///< Each comes once.
  };

  /// Both must outlive it. The log writer must have begun.
  RoutedWriter(const SourceSpec& spec, LogWriter& writer);

  /// For an insert into an outbox. False if it cannot be routed. The caller then writes it to the table's own topic.
  base::Result<bool> write_outbox(const OutboxSpec& outbox, const schemas::TableSchema& table, schemas::Event event);

  [[nodiscard]] bool captures(std::string_view prefix) const;
  base::Result<> write_message(const schemas::Event& event, std::string_view prefix, std::string_view content);
  /// For a message that was emitted outside its transaction.
  void skip_message(std::string_view prefix);

  /// Writes the boundaries of the transaction, if it has had events and the source writes any.
  base::Result<> write_boundaries(const schemas::Event& begin, const schemas::Event& end);

  /// Since the last call.
  Trouble take_trouble() { return std::exchange(trouble_, {}); }

 private:
  /// Null, with the `refusal`, if the outbox may not write to that topic.
  base::Result<TableLog*> outbox_log(const OutboxSpec& outbox, const std::string& topic, std::string& refusal);
  [[nodiscard]] bool is_reserved(const std::string& topic) const;
  bool refuse(const schemas::TableSchema& table, const base::Error& why);
  base::Result<> write_encoded(const std::string& topic, const schemas::Event& event, std::string_view id,
                               schemas::SourceEncoder::Encoded encoded);
  base::Result<schemas::SourceEncoder::Encoded> to_avro(const TableLog& log,
                                                        const schemas::SourceEncoder::Encoded& json);
  [[nodiscard]] std::string transaction_id(const schemas::Event& event) const;
  void warn(std::string warning);

  const SourceSpec& spec_;
  LogWriter& writer_;
  const std::unique_ptr<schemas::SourceEncoder> encoder_;
  const int32_t placement_digest_;
  std::map<const schemas::TableSchema*, base::Result<OutboxRouter>> routers_;
  std::unordered_map<std::string, TableLog*> outbox_logs_;
  std::map<const TableLog*, schemas::avro::RecordConverter> converters_;
  std::set<std::string> warned_;
  Trouble trouble_;
};

}  // namespace connectors
