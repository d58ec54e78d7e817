#pragma once

#include "connectors/outbox_spec.h"
#include "schemas/formats/debezium/column_converter.h"

namespace connectors {

/// Turns the rows of one version of an outbox table into records. No I/O. For one thread.
class OutboxRouter {
 public:
  /// It borrows from the row and the router, until the next call. A view without data stands for null.
  struct Routed {
    const std::string& topic;
    std::string_view key;
    std::string_view value;
    std::vector<schemas::Header>& headers;  ///< The first is the id.
  };

  /// `outbox` must outlive it. Fails if the table lacks a column.
  static base::Result<OutboxRouter> bind(const OutboxSpec& outbox, const schemas::TableSchema& table,
                                         const schemas::EventFormat& format);

  /// Fails if the row names no topic. The error does not repeat its values.
  base::Result<Routed> route(schemas::Row row);

 private:
  using Converter = schemas::debezium::ColumnConverter;

  explicit OutboxRouter(const OutboxSpec& outbox) : outbox_(&outbox) {}

  const OutboxSpec* outbox_;
  std::vector<Converter> topic_columns_;
  std::vector<Converter> header_columns_;  ///< The id, and then the outbox's headers.
  std::optional<Converter> key_;
  std::optional<Converter> payload_;
  std::string topic_;
  std::vector<schemas::Header> headers_;
};

}  // namespace connectors
