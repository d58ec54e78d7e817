#include "schemas/formats/avro/table_encoder.h"

#include "base/text/text.h"
#include "schemas/avro/binary.h"
#include "schemas/formats/avro/record_converter.h"

namespace schemas::avro {
namespace {

/// It is the output of the format's own encoder too.
class AvroTableEncoder final : public TableEncoder, private RecordOutput {
 public:
  AvroTableEncoder(const TableSchema& table, std::unique_ptr<TableEncoder> inner, RecordConverter converter)
      : table_(table), inner_(std::move(inner)), converter_(std::move(converter)) {}

  base::Result<> encode(const Event& event, const Record& placed, RecordOutput& out) override {
    out_ = &out;
    commit_ms_.clear();
    if (!event.stamp.position.from_copy()) base::append_number(commit_ms_, event.commit_ms);
    return inner_->encode(event, placed, *this);
  }

  [[nodiscard]] std::string record_key(Row row, const std::string& native_key) const override {
    const std::string json = inner_->record_key(row, native_key);
    std::string key;
    return !json.empty() && converter_.convert_key(json, key) ? key : "";
  }

 private:
  /// A buffer that one large row grew past this is given back.
  static constexpr size_t kKeptBufferBytes = 4 << 20;

  /// The partition that the format has chosen is not the record's.
  [[nodiscard]] bool is_duplicate(const Position& /*position*/, int32_t /*partition*/) const override { return false; }
  EventOrder count(const Event& event) override { return out_->count(event); }
  std::string& buffer() override { return out_->buffer(); }

  base::Result<> write(const Stamp& stamp, const Record& given) override {
    Record record = given;
    if (!given.key.empty()) {
      WT_TRY(explained(converter_.convert_key(given.key, key_), given));
      record.key = key_;
      record.partition = partition_for(key_, table_.partitions);
    }
    if (out_->is_duplicate(stamp.position, record.partition)) return {};
    headers_.assign(given.headers.begin(), given.headers.end());
    for (Header& header : headers_) {
      if (header.name != kNewKeyHeader && header.name != kOldKeyHeader) continue;
      WT_TRY(explained(converter_.convert_key(header.value, other_key_), given));
      header.value = other_key_;
    }
    if (!commit_ms_.empty() && !stamp.tombstone) headers_.push_back({kCommitTimeHeader, commit_ms_});
    record.headers = headers_;
    if (given.value.empty() || framed_id(given.value)) return out_->write(stamp, record);
    std::string& value = out_->buffer();
    WT_TRY(explained(converter_.convert_value(given.value, value), given));
    record.value = value;
    WT_TRY(out_->write(stamp, record));
    if (value.capacity() > kKeptBufferBytes) std::string().swap(value);
    return {};
  }

  base::Result<> explained(base::Result<> converted, const Record& given) const {
    if (converted) return converted;
    return base::within(converted.error(), "the event for key {} of table {}", base::abbreviate(given.key, 200),
                        table_.name.text())
        .fix("give the table a `key` of other columns, or put it in exclude_tables");
  }

  const TableSchema& table_;
  const std::unique_ptr<TableEncoder> inner_;
  const RecordConverter converter_;
  RecordOutput* out_ = nullptr;  ///< Of the call to encode() that is under way.
  std::string commit_ms_;
  std::string key_;
  std::string other_key_;
  std::vector<Header> headers_;
};

}  // namespace

base::Result<std::unique_ptr<TableEncoder>> make_table_encoder(const TableSchema& table,
                                                               std::unique_ptr<TableEncoder> inner) {
  std::vector<std::string> labels;
  for (const size_t column : key_columns(table)) labels.push_back(table.columns[column].name);
  WT_ASSIGN(RecordConverter converter, RecordConverter::make(*table.avro, std::move(labels)));
  return std::make_unique<AvroTableEncoder>(table, std::move(inner), std::move(converter));
}

}  // namespace schemas::avro
