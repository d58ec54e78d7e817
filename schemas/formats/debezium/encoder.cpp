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

/// The release whose events ours are compared with. Some consumers parse it.
constexpr std::string_view kVersion = "3.7.1.Final";
/// A buffer that one large row grew past this is given back.
constexpr size_t kKeptBufferBytes = 4 << 20;

void close_object(std::string& out) { out.back() == ',' ? void(out.back() = '}') : void(out += '}'); }

void append_member(std::string& out, std::string_view start, std::integral auto number) {
  out += start;
  base::append_number(out, number);
}

std::string json_string(std::string_view text) {
  std::string json;
  append_string(json, text);
  return json;
}

std::string wrapper_start(const std::string& schema) { return fmt::format(R"({{"schema":{},"payload":)", schema); }

/// All that decides a key's bytes, but for the defaults and labels in its schema.
Json key_form(const TableSchema& schema, const Format& format) {
  Json form = Json::array({format.key_schemas && !schema.keyless()});
  const std::vector<Field> fields = fields_of(schema, format);
  for (const size_t column : schema.key) {
    const Json value = value_schema(fields[column].type, format, false);
    const bool is_binary = fields[column].type.kind == Type::Kind::kBytes;
    form.push(Json::array({schema.columns[column].name, schema.columns[column].type, value["type"], value["name"],
                           value["items"]["type"], value["items"]["name"],
                           is_binary ? static_cast<int>(format.binaries) : 0}));
  }
  return form;
}

Json parsed_record(const TableSchema& schema) { return Json::parse(schema.format.state).value_or(Json()); }

const std::string& run_id() {
  static const std::string kId =
      fmt::format("{}-{}-4{}-8{}-{}", base::random_hex(4), base::random_hex(2), base::random_hex(2).substr(1),
                  base::random_hex(2).substr(1), base::random_hex(6));
  return kId;
}

}  // namespace

std::string key_record(const TableSchema& schema, const Format& format, const TableSchema* earlier) {
  const Json form = key_form(schema, format);
  if (earlier != nullptr && parsed_record(*earlier)["key_form"] == form) return earlier->format.state;
  const bool wrapped = format.key_schemas && !schema.keyless();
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
      source_start_(fmt::format(R"(,"source":{{"version":"{}","connector":"postgresql","name":{},"ts_ms":)", kVersion,
                                json_string(format.topic_prefix))),
      database_member_(fmt::format(R"(,"db":{},"sequence":)", json_string(database))),
      table_members_(fmt::format(R"(,"schema":{},"table":{},"txId":)", json_string(schema.name.schema),
                                 json_string(schema.name.table))) {
  if (const Json record = parsed_record(schema); !record["key_schema"].is_null()) {
    key_start_ = wrapper_start(record["key_schema"].dump());
  }
  if (format.value_schemas) value_start_ = wrapper_start(envelope_schema(schema, format).dump());
}

std::string Encoder::key_of(Row row) const {
  if (schema_.keyless()) return "";
  std::string key = key_start_ + '{';
  for (const size_t column : schema_.key) {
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
  for (const size_t column : schema_.key) {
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

Result<> Encoder::encode(const Event& event, int64_t now_ns, const Emit& emit) {
  now_ns_ = now_ns;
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

  const std::string old_key = key_of(*event.before);
  if (old_key == key) {
    const bool may_be_whole = format_.whole_rows || event.wal == nullptr || event.wal->full_identity;
    if (!may_be_whole || !std::ranges::all_of(*before.shown, &Cell::known)) before.shown.reset();
    return emit_change(event, before, after, key, {}, emit);
  }
  Event half = event;
  half.stamp.key_change = true;
  half.stamp.op = Op::kDelete;
  const std::string new_key_header = key_header(*event.after);
  const Header to_new[] = {{"__debezium.newkey", new_key_header}, {kNewKeyHeader, key}};
  WT_TRY(emit_change(half, before, {}, old_key, to_new, emit));

  half.stamp.op = Op::kInsert;
  half.stamp.position.sub += kKeyChangeSpan;
  const std::string old_key_header = key_header(*event.before);
  const std::string old_row = known_cells(*before.shown);
  const Header to_old[] = {{"__debezium.oldkey", old_key_header}, {kOldKeyHeader, old_key}, {kOldRowHeader, old_row}};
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
  append_source(event);
  value_ += R"(,"transaction":null,"op":")";
  value_ += static_cast<char>(stamp.op);
  append_member(value_, R"(","ts_ms":)", now_ns_ / 1'000'000);
  append_member(value_, R"(,"ts_us":)", now_ns_ / 1000);
  append_member(value_, R"(,"ts_ns":)", now_ns_);
  value_ += value_start_.empty() ? "}" : "}}";

  headers_.assign(links.begin(), links.end());
  headers_.insert(headers_.end(), {{"__debezium.context.connectorLogicalName", format_.topic_prefix},
                                   {"__debezium.context.taskId", "0"},
                                   {"__debezium.context.connectorName", "postgresql"},
                                   {"__debezium.context.runId", run_id()},
                                   {kSupplementHeader, supplement_}});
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

void Encoder::append_source(const Event& event) {
  const WalDetail* wal = event.wal;
  const int64_t micros = wal != nullptr ? wal->commit_us : event.commit_ms * 1000;
  append_member(value_, source_start_, micros / 1000);
  value_ += wal != nullptr       ? R"(,"snapshot":"false")"
            : event.stamp.resync ? R"(,"snapshot":"incremental")"
                                 : R"(,"snapshot":"true")";
  value_ += database_member_;
  if (wal != nullptr) {
    append_member(value_, R"("[\")", wal->previous_commit_end.value);
    append_member(value_, R"(\",\")", wal->lsn.value);
    value_ += R"(\"]")";
  } else {
    value_ += event.stamp.resync ? R"("[null,null]")" : R"("[null,\"0\"]")";
  }
  append_member(value_, R"(,"ts_us":)", micros);
  append_member(value_, R"(,"ts_ns":)", micros * 1000);
  if (wal != nullptr) {
    append_member(value_, table_members_, event.xid);
    append_member(value_, R"(,"lsn":)", wal->lsn.value);
  } else {
    // A change that commits after a row was copied can have begun at any LSN, and some consumers keep the highest.
    value_ += table_members_;
    value_ += event.stamp.resync ? R"(null,"lsn":null)" : R"(null,"lsn":0)";
  }
  if (wal == nullptr || wal->origin.empty()) return void(value_ += R"(,"xmin":null,"origin":null,"origin_lsn":null})");
  value_ += R"(,"xmin":null,"origin":)";
  append_string(value_, wal->origin);
  append_member(value_, R"(,"origin_lsn":)", wal->origin_lsn.value);
  value_ += '}';
}

}  // namespace schemas::debezium
