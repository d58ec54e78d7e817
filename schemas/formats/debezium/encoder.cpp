#include "schemas/formats/debezium/encoder.h"

#include <algorithm>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/formats/debezium/connect_schema.h"
#include "schemas/formats/debezium/java_text.h"

namespace schemas::debezium {
namespace {

using base::Json;
using base::Result;

/// A buffer that one large row grew past this is given back.
constexpr size_t kKeptBufferBytes = 4 << 20;

void close_object(std::string& out) { out.back() == ',' ? void(out.back() = '}') : void(out += '}'); }

/// All that decides a key's bytes, but for the defaults and labels in its schema.
Json key_form(const TableSchema& schema, const Format& format) {
  Json form = Json::array({format.key_schemas && !schema.record_key_columns().empty()});
  const std::vector<Field> fields = fields_of(schema, format);
  for (const size_t column : schema.record_key_columns()) {
    const Json value = value_schema(fields[column].type, format, false);
    const bool is_binary = fields[column].type.kind == Type::Kind::kBytes;
    form.push(Json::array({schema.columns[column].name, schema.columns[column].type, value["type"], value["name"],
                           value["items"]["type"], value["items"]["name"],
                           is_binary ? static_cast<int>(format.binaries) : 0}));
  }
  return form;
}

Json parsed_record(const TableSchema& schema) { return Json::parse(schema.format.state).value_or(Json()); }

}  // namespace

std::string key_record(const TableSchema& schema, const Format& format, const TableSchema* earlier) {
  const Json form = key_form(schema, format);
  if (earlier != nullptr && parsed_record(*earlier)["key_form"] == form) return earlier->format.state;
  const bool wrapped = format.key_schemas && !schema.record_key_columns().empty();
  return Json::object({{"key_form", form}, {"key_schema", wrapped ? key_schema(schema, format) : Json()}}).dump();
}

bool keeps_keys(const TableSchema& logged, const Format& format) {
  return parsed_record(logged)["key_form"] == key_form(logged, format);
}

Encoder::Encoder(const TableSchema& schema, const Format& format, std::string_view source, std::string_view database)
    : schema_(schema),
      format_(format),
      native_(schema, source, database),
      fields_(fields_of(schema, format)),
      source_(format, database, schema.name),
      context_(context_headers(format)) {
  if (const Json record = parsed_record(schema); !record["key_schema"].is_null()) {
    key_start_ = wrapper_start(record["key_schema"].dump());
  }
  if (format.value_schemas) value_start_ = wrapper_start(envelope_schema(schema, format).dump());
}

std::string Encoder::key_of(Row row) const {
  if (schema_.record_key_columns().empty()) return "";
  std::string key = key_start_ + '{';
  for (const size_t column : schema_.record_key_columns()) {
    key += fields_[column].label;
    append_cell(key, fields_[column], format_, row[column], true);
    key += ',';
  }
  close_object(key);
  if (!key_start_.empty()) key += '}';
  return key;
}

std::string Encoder::key_header(Row row) const {
  std::string key = "{";
  for (const size_t column : schema_.record_key_columns()) {
    key += fields_[column].label;
    append_header_cell(key, fields_[column], format_, row[column]);
    key += ',';
  }
  close_object(key);
  return key;
}

std::string Encoder::known_cells(Row row) const {
  std::string json = "{";
  for (size_t column = 0; column < row.size(); ++column) {
    if (fields_[column].omitted || !row[column].known()) continue;
    json += fields_[column].label;
    append_cell(json, fields_[column], format_, row[column], true);
    json += ',';
  }
  close_object(json);
  return json;
}

Result<> Encoder::encode(const Event& event, int64_t now_ns, const Emit& emit, const Count& count) {
  now_ns_ = now_ns;
  count_ = &count;
  const Op op = event.stamp.op;
  if (op == Op::kTruncate) return format_.truncates ? emit_change(event, {}, {}, "", {}, emit) : Result<>();

  Image before{event.before, event.before};
  Image after{event.after, event.after};
  if (event.wal != nullptr && !format_.whole_rows) {
    if (before.shown) before.shown = event.wal->before;
    if (after.shown) after.shown = event.wal->after;
  }
  const std::string key = key_of(op == Op::kDelete ? *event.before : *event.after);
  if (op != Op::kUpdate) return emit_change(event, before, after, key, {}, emit);

  const bool knows_old_key =
      std::ranges::all_of(schema_.record_key, [&](size_t column) { return (*event.before)[column].known(); });
  const std::string old_key = knows_old_key ? key_of(*event.before) : key;
  if (old_key == key) {
    const bool may_be_whole = format_.whole_rows || event.wal == nullptr || event.wal->full_identity;
    if (!may_be_whole || !std::ranges::all_of(*before.shown, &Cell::known)) before.shown.reset();
    return emit_change(event, before, after, key, {}, emit);
  }
  Event half = event;
  half.stamp.key_change = true;
  half.stamp.op = Op::kDelete;
  const std::string new_key_header = key_header(*event.after);
  const bool is_same_row = !schema_.keyless() && std::ranges::all_of(schema_.key, [&](size_t column) {
    return (*event.before)[column] == (*event.after)[column];
  });
  std::vector<Header> to_new = {{"__debezium.newkey", new_key_header}, {kNewKeyHeader, key}};
  if (is_same_row) to_new.push_back({kSameRowHeader, ""});
  WT_TRY(emit_change(half, before, {}, old_key, to_new, emit));

  half.stamp.op = Op::kInsert;
  half.stamp.position.sub += kKeyChangeSpan;
  const std::string old_key_header = key_header(*event.before);
  const std::string old_row = known_cells(*before.shown);
  std::vector<Header> to_old = {
      {"__debezium.oldkey", old_key_header}, {kOldKeyHeader, old_key}, {kOldRowHeader, old_row}};
  if (is_same_row) to_old.push_back({kSameRowHeader, ""});
  return emit_change(half, {before.known}, after, key, to_old, emit);
}

Result<> Encoder::emit_change(const Event& event, const Image& before, const Image& after, const std::string& key,
                              std::span<const Header> links, const Emit& emit) {
  Stamp stamp = event.stamp;
  supplement_.clear();
  native_.append_id(supplement_, event);
  value_ = value_start_;
  value_ += R"({"before":)";
  supplement_ += R"(","before":)";
  append_image(before, true);
  value_ += R"(,"after":)";
  supplement_ += R"(,"after":)";
  append_image(after, false);
  supplement_ += '}';
  source_.append(value_, event);
  append_transaction(value_, event, *count_ ? (*count_)(event) : EventOrder());
  value_ += R"(,"op":")";
  value_ += static_cast<char>(stamp.op);
  append_member(value_, R"(","ts_ms":)", now_ns_ / 1'000'000);
  append_member(value_, R"(,"ts_us":)", now_ns_ / 1000);
  append_member(value_, R"(,"ts_ns":)", now_ns_);
  value_ += value_start_.empty() ? "}" : "}}";

  headers_.assign(links.begin(), links.end());
  headers_.insert(headers_.end(), context_.begin(), context_.end());
  headers_.push_back({kSupplementHeader, supplement_});
  // Records without a key share a partition, which keeps them in order.
  const int32_t partition = stamp.op == Op::kTruncate ? static_cast<int32_t>(stamp.position.sub)
                            : key.empty()             ? 0
                                                      : partition_for(key, schema_.partitions);
  WT_TRY(emit(stamp, {partition, key, value_, headers_}));
  if (stamp.op == Op::kDelete && format_.tombstones) {
    stamp.tombstone = true;
    ++stamp.position.sub;
    headers_.pop_back();
    WT_TRY(emit(stamp, {partition, key, {}, headers_}));
  }
  for (std::string* buffer : {&value_, &supplement_}) {
    if (buffer->capacity() > kKeptBufferBytes) std::string().swap(*buffer);
  }
  return {};
}

void Encoder::append_image(const Image& image, bool is_old) {
  value_ += image.shown ? "{" : "null";
  supplement_ += image.known ? "{" : "null";
  if (!image.known) return;
  for (size_t column = 0; column < fields_.size(); ++column) {
    const Field& field = fields_[column];
    const Cell& cell = (*image.known)[column];
    if (!image.shown || field.omitted) {
      supplement(column, cell, "");
      continue;
    }
    // Where a type has no placeholder, the value that the row store has is better than a null.
    const bool would_be_null = !is_old && field.placeholder == "null";
    const Cell& shown = would_be_null ? cell : (*image.shown)[column];
    value_ += field.label;
    const size_t start = value_.size();
    append_cell(value_, field, format_, shown, is_old);
    if (!field.verbatim || !shown.known()) supplement(column, cell, std::string_view(value_).substr(start));
    value_ += ',';
  }
  if (image.shown) close_object(value_);
  close_object(supplement_);
}

void Encoder::supplement(size_t column, const Cell& cell, std::string_view json) {
  if (!cell.known() && json.empty()) return;
  const size_t member = supplement_.size();
  supplement_ += fields_[column].label;
  const size_t start = supplement_.size();
  if (cell.state == Cell::State::kText) {
    append_json_value(supplement_, schema_.columns[column], cell.text, scratch_);
  } else {
    supplement_ += cell.is_null() ? "null" : "{}";
  }
  const bool needless = cell.known() && std::string_view(supplement_).substr(start) == json;
  needless ? supplement_.resize(member) : void(supplement_ += ',');
}

}  // namespace schemas::debezium
