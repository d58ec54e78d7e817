#include "sinks/opensearch/bulk_writer.h"

#include <algorithm>

#include "base/net/http_status.h"
#include "base/tasks/worker.h"
#include "base/text/text.h"
#include "sinks/opensearch/bulk_reply.h"
#include "sinks/opensearch/names.h"

namespace sinks::opensearch {
namespace {

using base::Result;

constexpr size_t kMinRequestBytes = 64 << 10;
constexpr base::Millis kFirstBusyPause{25};
constexpr base::Millis kLongestBusyPause{3000};
/// After this long in which the server has taken nothing, the error is shown and the sink starts over.
constexpr base::Seconds kBusyPatience{15};
/// A buffer that one huge row has grown is not kept.
constexpr size_t kMaxKeptBytes = 32 << 20;

constexpr std::string_view kIndexAction = R"({"index":{)";
constexpr std::string_view kDeleteAction = R"({"delete":{)";

/// Whether the document's version, which a conflict names, is further ahead of a write's than any replay is long.
bool is_foreign_version(std::string_view reason, uint64_t version) {
  constexpr uint64_t kLongestReplay = uint64_t{1} << 36;
  constexpr std::string_view kLead = "current version [";
  // The document's id comes before it, and may have any text.
  const size_t at = reason.rfind(kLead);
  if (at == std::string_view::npos) return false;
  reason.remove_prefix(at + kLead.size());
  return base::parse_number<uint64_t>(reason.substr(0, reason.find(']'))).value_or(0) > version + kLongestReplay;
}

}  // namespace

uint64_t external_version(uint64_t write_version) {
  constexpr int kSpareBits = 10;
  constexpr uint64_t kSpacedVersions = uint64_t{1} << 50;
  if (write_version < kSpacedVersions) return write_version << kSpareBits;
  return (kSpacedVersions << kSpareBits) + (write_version - kSpacedVersions);
}

void BulkWriter::fold(const Part& part) {
  const std::vector<keyed::Write>& writes = part.writes->writes;
  ids_.clear();
  id_ends_.assign(1, 0);
  last_writes_.clear();
  distinct_ids_.clear();
  const auto id_of = [&](size_t at) {
    return std::string_view(ids_).substr(id_ends_[at], id_ends_[at + 1] - id_ends_[at]);
  };
  for (size_t at = 0; at < writes.size(); ++at) {
    append_document_id(ids_, part.writes->copy->shape, writes[at].row);
    id_ends_.push_back(ids_.size());
    const auto [number, is_new] =
        distinct_ids_.insert(id_of(at), [&](size_t each) { return id_of(last_writes_[each]); });
    (is_new ? last_writes_.emplace_back() : last_writes_[number]) = at;
  }
  for (const size_t at : last_writes_) add_action(part, writes[at], id_of(at), writes[at].removes);
}

void BulkWriter::add_action(const Part& part, const keyed::Write& write, std::string_view id, bool deletes) {
  Action action{&part, &write, deletes, lines_.size()};
  lines_ += R"("_id":)";
  base::append_json_string(lines_, id);
  lines_ += R"(,"version":)";
  base::append_number(lines_, external_version(write.version));
  // With plain `external`, the delete of a rejected row would turn its replay into a conflict, and hide the rejection.
  lines_ += ",\"version_type\":\"external_gte\"}}\n";
  if (!deletes) {
    if (std::optional<DocumentCodec::Misfit> misfit = part.codec->append(lines_, write.row)) {
      lines_.resize(action.start);
      return reject(action, std::move(misfit->column), std::move(misfit->error));
    }
    lines_ += '\n';
  }
  action.size = lines_.size() - action.start;
  pending_.push_back(action);
}

void BulkWriter::reject(const Action& action, std::string column, base::Error error) {
  rejections_.push_back({action.write, std::move(column), std::move(error)});
  std::string id;
  append_document_id(id, action.part->writes->copy->shape, action.write->row);
  add_action(*action.part, *action.write, id, true);
}

base::HttpRequest BulkWriter::request_for(std::span<const Action> actions) const {
  const Part* const first = actions.front().part;
  size_t bytes = 0;
  for (const Action& action : actions) bytes += kDeleteAction.size() + action.size;
  std::string body;
  body.reserve(bytes);
  for (const Action& action : actions) {
    body += action.deletes ? kDeleteAction : kIndexAction;
    if (action.part != first) body.append(R"("_index":")").append(action.part->alias).append("\",");
    body.append(lines_, action.start, action.size);
  }
  return client_.bulk_request(fmt::format("{}/_bulk?require_alias=true&{}", path_of(first->alias), kBulkReplyFilter),
                              std::move(body));
}

base::Failure BulkWriter::failure_of(const Action& action, const ServerError& error) const {
  const std::string index = index_name(*action.part->writes->copy);
  if (error.cause() != ServerError::Cause::kMissing) return error.failure(client_.title(), "write to index " + index);
  return base::transient("index {} is gone from {}, or another worker has taken it over", index, client_.title());
}

Result<> BulkWriter::split_or_reject(std::span<const Action> actions) {
  if (actions.size() > 1) {
    size_t bytes = 0;
    for (const Action& action : actions) bytes += action.size;
    largest_request_bytes_ = std::min(largest_request_bytes_, bytes / 2);
    request_bytes_ = std::min(request_bytes_, largest_request_bytes_);
    pending_.insert(pending_.end(), actions.begin(), actions.end());
    return {};
  }
  if (actions.front().deletes) return failure_of(actions.front(), {base::http::kTooLarge});
  reject(actions.front(), "",
         base::fail("its document has {} bytes, which is more than {} takes in one request", actions.front().size,
                    client_.title())
             .fix("raise the server's `http.max_content_length`, or the limit of a proxy before it")
             .error());
  return {};
}

Result<> BulkWriter::judge(std::span<const Action> actions, const base::HttpReply& reply,
                           std::optional<ServerError>& busy) {
  using enum ServerError::Cause;
  if (reply.status == base::http::kTooLarge) return split_or_reject(actions);
  if (reply.status != base::http::kOk) {
    ServerError error = Client::parse(reply).error.value_or(ServerError{reply.status});
    if (error.cause() != kBusy) return failure_of(actions.front(), error);
    pending_.insert(pending_.end(), actions.begin(), actions.end());
    busy = std::move(error);
    return {};
  }
  WT_ASSIGN(std::vector<FailedItem> failed, read_bulk_reply(reply.body, actions.size()));
  for (auto& [place, error] : failed) {
    const Action& action = actions[place];
    const ServerError::Cause cause = error.cause();
    if (cause == kBusy) {
      pending_.push_back(action);
      busy = std::move(error);
    } else if (cause == kContent && !action.deletes) {
      reject(action, action.part->codec->column_in(error.reason),
             base::fail("{} refuses it: {}", client_.title(), error.reason)
                 .fix("change the table's entry under `mapping`")
                 .error());
    } else if (cause != kConflict) {
      return failure_of(action, error);
    } else if (is_foreign_version(error.reason, external_version(action.write->version))) {
      rejections_.push_back({action.write, "",
                             base::fail("someone else has given its document a version above the sink's")
                                 .fix("let nothing else write to the index")
                                 .error()});
    }
  }
  return {};
}

Result<std::optional<ServerError>> BulkWriter::send_pending() {
  const std::vector<Action> sent = std::exchange(pending_, {});
  std::vector<std::span<const Action>> groups;
  std::vector<base::HttpRequest> requests;
  for (std::span<const Action> rest = sent; !rest.empty(); rest = rest.subspan(groups.back().size())) {
    size_t count = 1;
    for (size_t bytes = rest.front().size; count < rest.size() && (bytes += rest[count].size) <= request_bytes_;)
      ++count;
    requests.push_back(request_for(groups.emplace_back(rest.first(count))));
  }
  WT_ASSIGN(const std::vector<base::HttpReply> replies, client_.send_all(std::move(requests), at_once_));
  std::optional<ServerError> busy;
  for (size_t at = 0; at < groups.size(); ++at) WT_TRY(judge(groups[at], replies[at], busy));
  return busy;
}

Result<> BulkWriter::reject_large_documents(const ServerError& busy) {
  const auto small =
      std::ranges::find_if(pending_, [](const Action& action) { return action.size <= kMaxRequestBytes; });
  if (small != pending_.end()) return failure_of(*small, busy);
  for (const Action& action : std::exchange(pending_, {})) {
    reject(action, "",
           base::fail("its document has {} bytes, and {} has had no room for it: {}", action.size, client_.title(),
                      busy.reason)
               .fix("give the server a larger heap, or raise its `indexing_pressure.memory.limit`")
               .error());
  }
  return {};
}

Result<std::vector<keyed::Rejection>> BulkWriter::write(const std::vector<Part>& parts) {
  if (lines_.capacity() > kMaxKeptBytes) std::string().swap(lines_);
  lines_.clear();
  pending_.clear();
  rejections_.clear();
  for (const Part& part : parts) fold(part);

  base::Millis pause = kFirstBusyPause;
  base::Instant progressed_at = base::now();
  bool was_busy = false;
  while (!pending_.empty()) {
    const size_t before = pending_.size();
    WT_ASSIGN(const std::optional<ServerError> busy, send_pending());
    if (!busy) continue;
    was_busy = true;
    if (pending_.size() < before) {
      progressed_at = base::now();
      pause = kFirstBusyPause;
    }
    if (base::now() - progressed_at > kBusyPatience) {
      WT_TRY(reject_large_documents(*busy));
      progressed_at = base::now();
    }
    // A full queue wants fewer requests, and a full heap smaller ones.
    if (at_once_ == 1) request_bytes_ = std::min(request_bytes_, std::max(request_bytes_ / 2, kMinRequestBytes));
    at_once_ = std::max<size_t>(at_once_ / 2, 1);
    if (!base::sleep_for(client_.stop(), pause)) return base::transient("stopped");
    pause = std::min(2 * pause, kLongestBusyPause);
  }
  if (!was_busy && request_bytes_ == largest_request_bytes_) at_once_ = std::min(at_once_ + 1, kMaxAtOnce);
  if (!was_busy) request_bytes_ = std::min(2 * request_bytes_, largest_request_bytes_);
  return std::exchange(rejections_, {});
}

}  // namespace sinks::opensearch
