#include "stream/avro/registry_client.h"

#include "base/net/url.h"
#include "base/text/encoding.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "stream/registry/builtin_registry.h"

namespace stream {
namespace {

using base::Json;
using base::Result;
using schemas::registry::SubjectVersion;

class OutsideRegistry final : public schemas::registry::SchemaRegistry {
 public:
  explicit OutsideRegistry(RegistryAddress address) : address_(std::move(address)) {
    while (address_.url.ends_with('/')) address_.url.pop_back();
    credentials_ = address_.token;
    if (!address_.user.empty()) base::append_base64(credentials_, address_.user + ":" + address_.password);
  }

  Result<int32_t> register_schema(const std::string& subject, const std::string& schema) override {
    WT_ASSIGN(const std::optional<Json> answer,
              call("POST", subject_path(subject) + "/versions", Json::object({{"schema", schema}}).dump()));
    return id_in(answer.value_or(Json()));
  }

  Result<std::optional<std::string>> schema_by_id(int32_t id) override {
    const std::string path = fmt::format("/schemas/ids/{}", id);
    WT_ASSIGN(std::optional<Json> answer, call("GET", path));
    if (answer && !(*answer)["references"].items().empty()) {
      WT_ASSIGN(answer, call("GET", path + "?format=resolved"));
    }
    if (!answer) return std::nullopt;
    return avro_in(*answer);
  }

  Result<std::optional<SubjectVersion>> latest_version(const std::string& subject) override {
    WT_ASSIGN(const std::optional<Json> answer, call("GET", subject_path(subject) + "/versions/latest"));
    if (!answer) return std::nullopt;
    WT_ASSIGN(const int32_t id, id_in(*answer));
    WT_ASSIGN(std::string schema, avro_in(*answer));
    return SubjectVersion{static_cast<int32_t>((*answer)["version"].integer()), id, std::move(schema)};
  }

 private:
  static constexpr base::Seconds kConnectTimeout{5};
  static constexpr base::Seconds kCallTimeout{10};
  static constexpr size_t kShownMessageBytes = 600;

  static std::string subject_path(const std::string& subject) {
    std::string path = "/subjects/";
    base::append_percent_encoded(path, subject);
    return path;
  }

  static base::Failure is_no_registry(std::string_view answer) {
    return base::fail("the URL in `registry` gives {}, which is no answer of a schema registry", answer)
        .fix("correct it; that of a Waltide node ends in /registry");
  }

  static Result<int32_t> id_in(const Json& answer) {
    const std::optional<int32_t> id = base::parse_number<int32_t>(answer["id"].text());
    if (!id) return is_no_registry("no schema id");
    return *id;
  }

  static Result<std::string> avro_in(const Json& answer) {
    if (answer["schema"].type() != Json::Type::kString) return is_no_registry("no schema");
    const std::string& type = answer["schemaType"].text();
    if (type.empty() || type == "AVRO") return answer["schema"].text();
    return base::bad_usage("the schema is {}, and Waltide reads only Avro",
                           type == "PROTOBUF" ? "Protobuf" : "not Avro");
  }

  /// Nothing if the registry has no such subject, version or schema.
  Result<std::optional<Json>> call(const char* method, const std::string& path, std::string body = {}) const {
    constexpr const char* kType = "application/vnd.schemaregistry.v1+json";
    base::HttpRequest request{method, address_.url + path, {{"Accept", kType}}, std::move(body)};
    if (!request.body.empty()) request.headers.emplace_back("Content-Type", kType);
    if (!credentials_.empty())
      request.headers.emplace_back("Authorization", (address_.token.empty() ? "Basic " : "Bearer ") + credentials_);
    WT_ASSIGN(const base::HttpReply reply,
              base::HttpClient::call(std::move(request), kConnectTimeout, kCallTimeout, address_.tls));
    Json answer = Json::parse(reply.body).value_or(Json());
    if (reply.status == 200) return answer;
    const int64_t code = answer["error_code"].integer();
    if (reply.status == 404 && code >= 40401 && code <= 40403) return std::nullopt;
    return failure_of(reply, answer);
  }

  [[nodiscard]] base::Failure failure_of(const base::HttpReply& reply, const Json& answer) const {
    if (reply.status == 0) {
      const bool is_tls = reply.cause == base::HttpReply::Cause::kUntrustedServer ||
                          reply.cause == base::HttpReply::Cause::kBadClientCertificate;
      return base::transient("cannot reach the schema registry: {}", reply.failure)
          .fix("{}", is_tls ? "check `tls` under `registry`" : "start it, or correct the URL in `registry`");
    }
    if (reply.status == 401 || reply.status == 403) {
      return base::fail("the schema registry refuses the login, with status {}", reply.status)
          .fix(
              "give `registry` a `user` and `password`, or a `token`, that may read schemas and, for a source, "
              "register them");
    }
    if (reply.status >= 500 || reply.status == 408 || reply.status == 429)
      return base::transient("the schema registry answers with status {}{}", reply.status, message_in(answer));
    if (!answer.has("error_code") || reply.status == 404) return is_no_registry(fmt::format("status {}", reply.status));
    return base::fail("the schema registry answers with status {}{}", reply.status, message_in(answer));
  }

  /// With a colon before it. A proxy may repeat a request's login, and then the message is left out.
  [[nodiscard]] std::string message_in(const Json& answer) const {
    const std::string& message = answer["message"].text();
    const base::Url url = base::Url::parse(address_.url).value_or(base::Url());
    for (const std::string& secret : {address_.password, credentials_, url.password,
                                      base::percent_decoded(url.password), base::basic_credentials(address_.url)}) {
      if (!secret.empty() && message.contains(secret)) return "";
    }
    return message.empty() ? "" : ": " + base::abbreviate(message, kShownMessageBytes);
  }

  RegistryAddress address_;
  std::string credentials_;  ///< As in the Authorization header. Empty if there are none, or they are in the URL.
};

}  // namespace

std::shared_ptr<schemas::registry::SchemaRegistry> open_registry(const Client& client, const RegistryAddress& address) {
  if (address.is_built_in()) return open_builtin_registry(client);
  return open_outside_registry(address);
}

std::shared_ptr<schemas::registry::SchemaRegistry> open_outside_registry(RegistryAddress address) {
  return std::make_shared<OutsideRegistry>(std::move(address));
}

}  // namespace stream
