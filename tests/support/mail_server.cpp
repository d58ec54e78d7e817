#include "tests/support/mail_server.h"

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace support {

MailServer::MailServer(std::string tls, std::string login)
    : tls_(std::move(tls)),
      login_(std::move(login)),
      folder_(must(base::TempDir::create("waltide-mail"))),
      address_(must(base::reserve_loopback_address())) {
  if (tls_ != "none") certificates_.emplace();
  start();
}

void MailServer::start() {
  base::Command command{.arguments = {"/usr/bin/python3", source_path("tests/support/mail_server.py"), "--port",
                                      std::to_string(address_.port), "--tls", tls_, "--login", login_},
                        .output = folder_.path() / "output",
                        .errors = folder_.path() / "errors"};
  if (certificates_)
    command.arguments.insert(command.arguments.end(), {"--cert", certificates_->cert(), "--key", certificates_->key()});
  const size_t before = printed().size();
  process_.emplace(must(base::Process::start(command)));
  if (!eventually([&] { return printed().size() > before; }))
    throw std::runtime_error("the mail server did not start: " + base::read_file(command.errors).value_or(""));
}

std::vector<base::Json> MailServer::printed() const {
  const std::string output = base::read_file(folder_.path() / "output").value_or("");
  std::vector<std::string_view> lines = base::split(output, '\n');
  lines.pop_back();
  std::vector<base::Json> objects;
  objects.reserve(lines.size());
  for (const std::string_view line : lines) objects.push_back(must(base::Json::parse(line)));
  return objects;
}

std::vector<base::Json> MailServer::messages() const {
  std::vector<base::Json> all = printed();
  std::erase_if(all, [](const base::Json& line) { return line.keys().empty(); });
  return all;
}

std::vector<base::Json> MailServer::await_messages(size_t count) const {
  if (eventually([&] { return messages().size() >= count; })) return messages();
  throw std::runtime_error(fmt::format("the mail server has {} messages, not {}. {}", messages().size(), count,
                                       base::read_file(folder_.path() / "errors").value_or("")));
}

std::vector<std::string> MailServer::envelopes() const {
  std::vector<std::string> all;
  for (const base::Json& message : messages()) {
    std::string& line = all.emplace_back();
    for (const base::Json& recipient : message["recipients"].items())
      line += (line.empty() ? "" : " ") + recipient.text();
  }
  return all;
}

}  // namespace support
