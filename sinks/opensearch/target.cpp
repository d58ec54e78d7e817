#include "sinks/opensearch/target.h"

#include "sinks/opensearch/bulk_writer.h"
#include "sinks/opensearch/indexes.h"
#include "sinks/opensearch/reads.h"
#include "sinks/opensearch/rights.h"
#include "sinks/opensearch/state_index.h"

namespace sinks::opensearch {
namespace {

using base::Result;
using keyed::Copy;

class SearchTarget final : public keyed::Target {
 public:
  SearchTarget(Client client, const keyed::TargetConfig::Access& access)
      : client_(std::move(client)),
        owner_(access.owner),
        state_(client_, owner_),
        indexes_(client_, access),
        writer_(client_) {}

  Result<keyed::StateRecords> claim() override { return state_.claim(); }
  Result<> store(std::span<const std::pair<std::string, std::string>> records) override {
    return state_.store(records);
  }
  Result<> check_claim() override { return state_.check_claim(); }
  Result<keyed::StateRecords> load() override { return state_.load(); }
  Result<> add_request(const std::string& request) override { return state_.set_request(request, true); }
  Result<std::vector<std::string>> requests() override { return state_.requests(); }
  Result<> remove_request(const std::string& request) override { return state_.set_request(request, false); }

  Result<std::vector<base::Error>> check_rights(std::span<const Copy> copies) override {
    return probe_rights(client_, owner_, copies);
  }
  Result<> check_place(const Copy& copy) override { return indexes_.check_place(copy); }
  Result<> create(const Copy& copy) override { return indexes_.create(copy); }
  Result<> alter(const Copy& from, const Copy& to) override { return indexes_.alter(from, to); }
  Result<std::vector<keyed::FoundCopy>> list_copies() override { return indexes_.list(); }

  Result<> publish(const Copy& copy) override {
    WT_TRY(state_.check_claim());
    return indexes_.publish(copy, state_.alias_guard());
  }

  Result<> drop(const keyed::FoundCopy& copy) override {
    codecs_.erase(copy.id);
    return indexes_.drop(copy);
  }

  Result<std::vector<keyed::Rejection>> write(std::span<const keyed::CopyWrites> batch) override {
    WT_TRY(state_.open_for_writes(batch));
    std::vector<BulkWriter::Part> parts;
    for (const keyed::CopyWrites& writes : batch) {
      WT_ASSIGN(DocumentCodec* const codec, codec_of(*writes.copy));
      parts.push_back({&writes, codec, state_.write_alias(*writes.copy)});
    }
    return writer_.write(parts);
  }

  /// The first call for a copy that has not been scanned or read asks the server how its index is mapped.
  Result<keyed::Entry> expected_entry(const Copy& copy, schemas::Row row) override {
    WT_ASSIGN(DocumentCodec* const codec, codec_of(copy));
    std::string source;
    if (std::optional<DocumentCodec::Misfit> misfit = codec->append(source, row))
      return base::within(std::move(misfit->error), "column {}", misfit->column);
    std::string id;
    append_document_id(id, copy.shape, row);
    return codec->entry(std::move(id), source);
  }

  Result<> scan(const Copy& copy, const EntryVisitor& visit) override {
    WT_ASSIGN(const DocumentCodec* const codec, codec_of(copy));
    return scan_documents(client_, index_name(copy), as_entries(*codec, visit));
  }

  Result<> read(const Copy& copy, std::span<const std::string> names, const EntryVisitor& visit) override {
    WT_ASSIGN(const DocumentCodec* const codec, codec_of(copy));
    return get_documents(client_, index_name(copy), names, as_entries(*codec, visit));
  }

 private:
  struct CachedCodec {
    int32_t shape_version = 0;
    DocumentCodec codec;
  };

  static DocumentVisitor as_entries(const DocumentCodec& codec, const EntryVisitor& visit) {
    return [&](const std::string& id, std::string_view source) { return visit(codec.entry(id, source)); };
  }

  Result<DocumentCodec*> codec_of(const Copy& copy) {
    auto cached = codecs_.find(copy.id);
    if (cached == codecs_.end() || cached->second.shape_version != copy.shape.version) {
      WT_ASSIGN(const base::Json user_fields, indexes_.user_fields(copy));
      cached = codecs_.insert_or_assign(copy.id, CachedCodec{copy.shape.version, {copy.shape, user_fields}}).first;
    }
    return &cached->second.codec;
  }

  Client client_;
  const std::string owner_;
  StateIndex state_;
  Indexes indexes_;
  BulkWriter writer_;
  std::map<std::string, CachedCodec> codecs_;  ///< By copy.
};

}  // namespace

std::unique_ptr<keyed::Target> make_target(Client client, const keyed::TargetConfig::Access& access) {
  return std::make_unique<SearchTarget>(std::move(client), access);
}

}  // namespace sinks::opensearch
