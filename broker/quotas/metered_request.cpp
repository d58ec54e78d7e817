#include "broker/quotas/metered_request.h"

#include "broker/protocol/record_messages.h"

namespace broker {

std::optional<MeteredRequest> MeteredRequest::parse(std::string_view request) {
  int16_t key = -1;
  int16_t version = 0;
  int32_t correlation_id = 0;
  std::string client_id;
  Decoder header(request, 0, false);
  header(key, version, correlation_id, client_id);
  if (!header.ok()) return std::nullopt;
  const bool is_own = client_id == "waltide";
  if (key == FetchRequest::kApi.key) return MeteredRequest{controller::Direction::kFetch, is_own};
  if (key != ProduceRequest::kApi.key) return std::nullopt;

  ProduceRequest start;
  Decoder body(header.rest(), version, version >= ProduceRequest::kApi.first_flexible_version);
  body.skip_tagged_fields();
  body.since(3, start.transactional_id);
  body(start.acks);
  return MeteredRequest{controller::Direction::kProduce, is_own, start.acks != 0};
}

}  // namespace broker
