#include "schemas/formats/waltide/event_encoder.h"

#include <utility>

#include "base/byte_writer.h"
#include "base/text/json.h"

namespace schemas {
namespace {

void close_object(base::ByteWriter& out) { out.back() == ',' ? void(out.back() = '}') : void(out += '}'); }

}  // namespace

EventEncoder::EventEncoder(const TableSchema& schema, std::string_view source, std::string_view database)
    : schema_(schema), identity_(schema.identity()), id_start_(fmt::format(R"({{"id":"{}-)", source)) {
  for (const Column& column : schema.columns) labels_.push_back(base::Json(column.name).dump() + ":");
  source_start_ = fmt::format(R"(,"source":{{"name":{},"db":{},"schema":{},"table":{},"txId":)",
                              base::Json(source).dump(), base::Json(database).dump(),
                              base::Json(schema.name.schema).dump(), base::Json(schema.name.table).dump());
}

void EventEncoder::write_member(base::ByteWriter& out, size_t column, const Cell& cell) {
  if (!cell.known()) return;
  out += labels_[column];
  cell.is_null() ? void(out += "null") : append_json_value(out, schema_.columns[column], cell.text, scratch_);
  out += ',';
}

void EventEncoder::write_columns(base::ByteWriter& out, std::span<const size_t> columns, Row row) {
  out += '{';
  for (const size_t column : columns) write_member(out, column, row[column]);
  close_object(out);
}

void EventEncoder::append_key(std::string& text, Row row) {
  base::ByteWriter out(text);
  write_columns(out, identity_, row);
}

void EventEncoder::append_record_key(std::string& text, Row row) {
  base::ByteWriter out(text);
  write_columns(out, schema_.record_key.empty() ? identity_ : schema_.record_key, row);
}

void EventEncoder::append_row(std::string& text, Row row) {
  base::ByteWriter out(text);
  write_row(out, row);
}

void EventEncoder::write_row(base::ByteWriter& out, Row row) {
  out += '{';
  for (size_t column = 0; column < row.size(); ++column) write_member(out, column, row[column]);
  close_object(out);
}

void EventEncoder::append_id(std::string& text, const Event& event) const {
  base::ByteWriter out(text);
  write_id(out, event);
}

void EventEncoder::write_id(base::ByteWriter& out, const Event& event) const {
  const Stamp& stamp = event.stamp;
  const auto append_part = [&](std::string_view separator, uint64_t value) {
    out += separator;
    out.append_number(value);
  };
  out += id_start_;
  write_fixed_hex(out.take(16), stamp.position.lsn.value);
  append_part("-", stamp.position.ordinal);
  if (stamp.position.sub > 0) append_part("-", stamp.position.sub);
  if (stamp.position.generation > 1) append_part("-g", stamp.position.generation);
  // A fenced source and its successor can copy different rows to the same position.
  if (stamp.position.from_copy()) append_part("-e", stamp.epoch.value);
  // A restored or recreated database reuses LSNs. The commit time tells them apart, and is the same in a replay since
  // it comes from the WAL.
  append_part("-t", event.commit_ms);
}

void EventEncoder::write_unchanged(base::ByteWriter& out, Row row) const {
  bool any = false;
  for (size_t column = 0; column < row.size(); ++column) {
    if (row[column].known()) continue;
    out += std::exchange(any, true) ? "," : R"(,"unchanged":[)";
    out += std::string_view(labels_[column]).substr(0, labels_[column].size() - 1);
  }
  if (any) out += ']';
}

void EventEncoder::append_event(std::string& text, const Event& event, int64_t now_ms) {
  base::ByteWriter out(text);
  write_id(out, event);
  out += R"(","op":")";
  out += static_cast<char>(event.stamp.op);
  out += R"(","before":)";
  event.before ? write_row(out, *event.before) : void(out += "null");
  out += R"(,"after":)";
  event.after ? write_row(out, *event.after) : void(out += "null");
  if (event.after) write_unchanged(out, *event.after);
  if (event.stamp.resync) out += R"(,"resync":true)";
  out += source_start_;
  event.stamp.position.from_copy() ? void(out += "null") : out.append_number(event.xid);
  out += R"(,"lsn":)";
  out.append_number(event.stamp.position.lsn.value);
  out += R"(,"ts_ms":)";
  out.append_number(event.commit_ms);
  out += R"(},"ts_ms":)";
  out.append_number(now_ms);
  out += '}';
}

}  // namespace schemas
