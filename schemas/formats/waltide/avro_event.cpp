#include "schemas/formats/waltide/avro_event.h"

#include <algorithm>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/avro/names.h"
#include "schemas/avro/to_json.h"
#include "schemas/formats/waltide/avro_schemas.h"

namespace schemas::waltide {
namespace {

/// A table's own buffers are given back past this, since there can be thousands of tables.
constexpr size_t kKeptTextBytes = 64 << 10;

/// The record of the rows, in an envelope that table_avro_schemas() made.
base::Result<const avro::Type*> row_type_in(const avro::Type& envelope, const TableSchema& table) {
  const auto has_value = [](const avro::Field& field) { return field.type->branches.size() > kValueBranch; };
  if (envelope.fields.size() == kFields && has_value(envelope.fields[kBefore])) {
    const avro::Type* row = envelope.fields[kBefore].type->branches[kValueBranch];
    if (std::ranges::all_of(row->fields, has_value)) return row;
  }
  return base::fail("the Avro schema of table {} in the log is damaged", table.name.text());
}

template <typename Real>
bool append_parsed_real(std::string& out, std::string_view text) {
  const std::optional<Real> number = base::parse_number<Real>(text);
  avro::append_real(out, number.value_or(0));
  return number.has_value();
}

/// Gives the very text that EventEncoder would have written.
class WaltideAvroReader final : public AvroEventReader {
 public:
  WaltideAvroReader(const TableSchema& table, avro::Schema envelope, const avro::Type& row)
      : envelope_(std::move(envelope)) {
    for (const avro::Field& field : row.fields) {
      const std::string& name = avro::label_of(field);
      // A database sink leaves out the columns that its target computes, and ignores their values.
      const std::optional<size_t> place = table.find_column(name);
      members_.push_back({&field, base::Json(name).dump(), place ? table.columns[*place] : Column()});
    }
  }

  base::Result<> append_json(std::string& out, std::string_view bytes) override {
    avro::JsonPrinter printer(bytes, out, {});
    const auto print = [&](std::string_view start, EnvelopeField field) {
      out += start;
      printer.print(*envelope_.root().fields[field].type);
    };
    print(R"({"id":)", kId);
    print(R"(,"op":)", kOp);
    read_unknown(printer.in(), unknown_before_);
    read_unknown(printer.in(), unchanged_);
    print_row(out += R"(,"before":)", printer, unknown_before_);
    print_row(out += R"(,"after":)", printer, unchanged_);
    for (const size_t column : unchanged_)
      out.append(column == unchanged_.front() ? R"(,"unchanged":[)" : ",").append(members_[column].label);
    if (!unchanged_.empty()) out += ']';
    if (printer.in().read<uint8_t>() != 0) out += R"(,"resync":true)";
    print(R"(,"source":)", kSource);
    print(R"(,"ts_ms":)", kTime);
    out += '}';
    return printer.finish();
  }

 private:
  struct Member {
    const avro::Field* field = nullptr;
    std::string label;  ///< With its quotes.
    Column column;
  };

  /// The names are in the order of the columns.
  void read_unknown(avro::BinaryReader& in, std::vector<size_t>& columns) const {
    columns.clear();
    size_t next = 0;
    for (uint64_t left = in.read_block_count(); left > 0; left = left > 1 ? left - 1 : in.read_block_count()) {
      const std::string_view name = in.read_bytes();
      while (next < members_.size() && members_[next].field->name != name) ++next;
      if (next == members_.size()) return in.invalidate();
      columns.push_back(next++);
    }
  }

  void print_row(std::string& out, avro::JsonPrinter& printer, std::span<const size_t> unknown) {
    avro::BinaryReader& in = printer.in();
    if (in.read_index(2) == kNullBranch) return void(out += "null");
    out += '{';
    for (size_t at = 0; at < members_.size(); ++at) {
      const auto& [field, label, column] = members_[at];
      const size_t branch = in.read_index(field->type->branches.size());
      if (!unknown.empty() && unknown.front() == at) {
        unknown = unknown.subspan(1);
        if (branch != kNullBranch) in.invalidate();
        continue;
      }
      if (out.back() != '{') out += ',';
      out += label;
      out += ':';
      branch == kTextBranch ? append_json_value(out, column, in.read_bytes(), scratch_)
                            : printer.print(*field->type->branches[branch]);
    }
    out += '}';
  }

  const avro::Schema envelope_;
  std::vector<Member> members_;
  std::vector<size_t> unknown_before_;
  std::vector<size_t> unchanged_;
  std::string scratch_;
};

}  // namespace

base::Result<AvroEventWriter> AvroEventWriter::make(const TableSchema& table, std::string_view source,
                                                    std::string_view database) {
  WT_ASSIGN(avro::IdentifiedSchema envelope, avro::IdentifiedSchema::parse(table.avro->value));
  WT_ASSIGN(const avro::Type* row, row_type_in(envelope.schema.root(), table));
  if (!std::ranges::equal(row->fields, table.columns, {}, avro::label_of, &Column::name))
    return base::fail("the Avro schema of table {} in the log has other columns than the table", table.name.text());
  AvroEventWriter writer(table, std::move(envelope), *row);
  for (const std::string_view text : {source, database, {table.name.schema}, {table.name.table}})
    avro::append_bytes(writer.source_start_, text);
  return writer;
}

base::Result<> AvroEventWriter::append(std::string& out, const Event& event, int64_t now_ms, const EventEncoder& json) {
  constexpr std::string_view kIdStart = R"({"id":")";
  const Stamp& stamp = event.stamp;
  avro::append_frame(out, envelope_.id);
  text_.clear();
  json.append_id(text_, event);
  avro::append_bytes(out, std::string_view(text_).substr(kIdStart.size()));
  avro::append_bytes(out, std::string(1, static_cast<char>(stamp.op)));
  append_unknown(out, event.before);
  append_unknown(out, event.after);
  WT_TRY(append_row(out, event.before));
  WT_TRY(append_row(out, event.after));
  out += static_cast<char>(stamp.resync);
  out += source_start_;
  avro::append_long(out, stamp.position.from_copy() ? kNullBranch : kValueBranch);
  if (!stamp.position.from_copy()) avro::append_long(out, event.xid);
  avro::append_long(out, static_cast<int64_t>(stamp.position.lsn.value));
  avro::append_long(out, event.commit_ms);
  avro::append_long(out, now_ms);
  for (std::string* buffer : {&text_, &scratch_}) {
    if (buffer->capacity() > kKeptTextBytes) std::string().swap(*buffer);
  }
  return {};
}

void AvroEventWriter::append_unknown(std::string& out, const std::optional<Row>& row) const {
  const Row cells = row.value_or(Row());
  const int64_t count = std::ranges::count(cells, Cell::State::kUnknown, &Cell::state);
  avro::append_long(out, count);
  if (count == 0) return;
  for (size_t column = 0; column < cells.size(); ++column) {
    if (!cells[column].known()) avro::append_bytes(out, row_->fields[column].name);
  }
  avro::append_long(out, 0);
}

base::Result<> AvroEventWriter::append_row(std::string& out, const std::optional<Row>& row) {
  avro::append_long(out, row ? kValueBranch : kNullBranch);
  for (size_t at = 0; row && at < row->size(); ++at) {
    const Cell& cell = (*row)[at];
    const Column& column = table_->columns[at];
    const avro::Type& type = *row_->fields[at].type->branches[kValueBranch];
    if (cell.state != Cell::State::kText) {
      avro::append_long(out, kNullBranch);
    } else if (type.kind == avro::Kind::kArray) {
      append_array(out, column, type, cell.text);
    } else if (!append_scalar(out, column, type.kind, cell.text)) {
      return base::fail("column {} of table {} has a value that is no Avro {}", column.name, table_->name.text(),
                        avro::kind_name(type.kind))
          .fix("put the column in exclude_columns");
    }
  }
  return {};
}

bool AvroEventWriter::append_scalar(std::string& out, const Column& column, avro::Kind kind, std::string_view text) {
  avro::append_long(out, kValueBranch);
  switch (kind) {
    case avro::Kind::kBoolean:
      out += static_cast<char>(text == "t");
      return text == "t" || text == "f";
    case avro::Kind::kInt:
    case avro::Kind::kLong: {
      const std::optional<int64_t> number = base::parse_number<int64_t>(text);
      avro::append_long(out, number.value_or(0));
      return number && (kind == avro::Kind::kLong || std::in_range<int32_t>(*number));
    }
    case avro::Kind::kFloat:
      return append_parsed_real<float>(out, text);
    case avro::Kind::kDouble:
      return append_parsed_real<double>(out, text);
    case avro::Kind::kBytes:
      avro::append_long(out, std::ssize(text) / 2 - 1);
      return text.starts_with("\\x") && base::append_from_hex(out, text.substr(2));
    default:
      break;
  }
  if (column.kind == ValueKind::kTimestamp || column.kind == ValueKind::kTimestampTz) {
    // No time has a character that JSON escapes.
    text_.clear();
    append_json_value(text_, column, text, scratch_);
    text = std::string_view(text_).substr(1, text_.size() - 2);
  }
  avro::append_bytes(out, text);
  return kind == avro::Kind::kString;
}

void AvroEventWriter::append_array(std::string& out, const Column& column, const avro::Type& type,
                                   std::string_view text) {
  const size_t start = out.size();
  if (text.starts_with('{') && !text.starts_with("{{")) {
    text_.clear();
    append_json_value(text_, column, text, scratch_);
    avro::append_long(out, kValueBranch);
    if (avro::shared_json_converter().append(out, type, text_)) return;
  }
  out.resize(start);
  avro::append_long(out, kTextBranch);
  avro::append_bytes(out, text);
}

base::Result<std::unique_ptr<AvroEventReader>> make_avro_reader(const TableSchema& table) {
  WT_ASSIGN(const avro::IdentifiedSchema envelope, avro::IdentifiedSchema::parse(table.avro->value));
  WT_ASSIGN(const avro::Type* row, row_type_in(envelope.schema.root(), table));
  return std::make_unique<WaltideAvroReader>(table, envelope.schema, *row);
}

}  // namespace schemas::waltide
