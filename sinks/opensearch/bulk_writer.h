#pragma once

#include "base/hash_index.h"
#include "sinks/opensearch/client.h"
#include "sinks/opensearch/document.h"

namespace sinks::opensearch {

/// The `_version` of a document that a write has made. An update by anyone else, such as `_update_by_query`, adds one
/// to it. So there is room for many of those below the next write's.
uint64_t external_version(uint64_t write_version);

/// Sends batches of writes as bulk requests, until each write is applied or rejected. It learns from one batch to the
/// next how much the server takes at once.
class BulkWriter {
 public:
  /// One copy's writes, and the alias that they go through.
  struct Part {
    const keyed::CopyWrites* writes = nullptr;
    DocumentCodec* codec = nullptr;
    std::string alias;
  };

  explicit BulkWriter(Client& client) : client_(client) {}

  base::Result<std::vector<keyed::Rejection>> write(const std::vector<Part>& parts);

 private:
  static constexpr size_t kMaxRequestBytes = 2 << 20;
  static constexpr size_t kMaxAtOnce = 4;

  struct Action {
    const Part* part = nullptr;
    const keyed::Write* write = nullptr;
    bool deletes = false;
    /// Its text in `lines_`, from the `_id` on.
    size_t start = 0;
    size_t size = 0;
  };

  /// Adds the last write of each document to `pending_`.
  void fold(const Part& part);
  void add_action(const Part& part, const keyed::Write& write, std::string_view id, bool deletes);
  /// Notes the rejection, and has the document deleted.
  void reject(const Action& action, std::string column, base::Error error);

  /// Sends what is pending, and leaves pending what is to be sent again. Gives the server's error if it was too busy.
  base::Result<std::optional<ServerError>> send_pending();
  [[nodiscard]] base::HttpRequest request_for(std::span<const Action> actions) const;
  base::Result<> judge(std::span<const Action> actions, const base::HttpReply& reply, std::optional<ServerError>& busy);
  base::Result<> split_or_reject(std::span<const Action> actions);
  /// For a server that stays busy. It may never have room for a large document. Fails if a small one is pending too.
  base::Result<> reject_large_documents(const ServerError& busy);
  [[nodiscard]] base::Failure failure_of(const Action& action, const ServerError& error) const;

  Client& client_;
  size_t request_bytes_ = kMaxRequestBytes;
  size_t largest_request_bytes_ = kMaxRequestBytes;  ///< Below any size that the server has called too large.
  size_t at_once_ = kMaxAtOnce;

  std::string lines_;
  std::vector<Action> pending_;
  std::vector<keyed::Rejection> rejections_;
  // Working space of fold().
  std::string ids_;
  std::vector<size_t> id_ends_;
  std::vector<size_t> last_writes_;
  base::HashIndex distinct_ids_;
};

}  // namespace sinks::opensearch
