#include "app/node/credentials.h"

#include "base/files/whole_file.h"
#include "stream/rdkafka/user_settings.h"

namespace app {
namespace {

Login& the_login() {
  static Login login;
  return login;
}

}  // namespace

stream::Settings Login::kafka_settings() const {
  stream::Settings settings;
  const bool has_tls = !ca.empty() || !cert.empty();
  if (!ca.empty()) settings["ssl.ca.location"] = ca;
  if (!cert.empty()) settings.insert({{"ssl.certificate.location", cert}, {"ssl.key.location", key}});
  if (has_tls) settings["security.protocol"] = "ssl";
  if (password.empty()) return settings;
  settings["security.protocol"] = has_tls ? "sasl_ssl" : "sasl_plaintext";
  settings.insert({{"sasl.mechanisms", "SCRAM-SHA-256"}, {"sasl.username", user}, {"sasl.password", password}});
  return settings;
}

base::Result<std::string> read_secret(std::string_view flag, const std::string& file) {
  base::Result<std::string> text = base::read_file(file);
  if (!text) return base::bad_usage("{}: {}", flag, text.error().message).fix("name a file that this user can read");
  text->erase(text->find_last_not_of("\r\n") + 1);
  return text;
}

const Login& command_login() { return the_login(); }

void set_command_login(Login login) {
  stream::rdkafka::set_process_settings(login.kafka_settings());
  the_login() = std::move(login);
}

}  // namespace app
