#include "stream/avro/registry_keys.h"

#include "base/config/json_schema.h"
#include "base/config/tls_keys.h"
#include "base/net/url.h"

namespace stream {
namespace {

base::Result<std::string> checked_registry_url(const std::string& url) {
  WT_TRY(base::check_http_url(url));
  if (url.find_first_of("?#") == std::string::npos) return url;
  return base::bad_usage("a registry's URL cannot have a query").fix("end it where /subjects would follow");
}

}  // namespace

base::Result<RegistryAddress> read_registry(const base::Setting& registry) {
  RegistryAddress address;
  if (!registry.present()) return address;
  if (registry.is_mapping()) WT_TRY(registry.expect_keys({"url", "user", "password", "token", "tls"}));
  WT_ASSIGN(address.tls, base::read_tls(registry["tls"]));
  WT_ASSIGN(address.url, (registry.is_mapping() ? registry["url"] : registry).parsed(checked_registry_url));
  if (registry["user"].present() || registry["password"].present()) {
    WT_ASSIGN(address.user, registry["user"].text());
    WT_ASSIGN(address.password, registry["password"].text());
  }
  if (registry["token"].present()) {
    WT_ASSIGN(address.token, registry["token"].text());
    if (!base::is_header_value(address.token))
      return registry["token"].refuse(base::bad_usage("it has a character that an HTTP header cannot have"));
  }
  const int logins =
      int{!address.user.empty()} + int{!address.token.empty()} + int{!base::basic_credentials(address.url).empty()};
  if (logins > 1) {
    return registry.refuse(
        base::bad_usage("it has more than one login").fix("keep one of `user`, `token` and the login in the URL"));
  }
  return address;
}

base::Json registry_schema() {
  namespace schema = base::json_schema;
  const base::Json keys = schema::properties({
      {"url", "An http or https URL.", schema::text()},
      {"user", "For basic authentication.", schema::text()},
      {"password", "That user's password.", schema::text()},
      {"token", "A bearer token, in the place of a user.", schema::text()},
      {"tls", "Paths of PEM files.", base::tls_schema()},
  });
  return schema::any_of({schema::text(), schema::object(keys, {"url"})});
}

}  // namespace stream
