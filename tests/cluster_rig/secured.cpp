#include "tests/cluster_rig/secured.h"

#include "base/files/whole_file.h"
#include "base/text/text.h"

namespace rig {
namespace {

std::string secure_url(const Node& node) { return node.server().insert(std::string_view("http").size(), "s"); }

}  // namespace

Secured::Secured() { must(base::write_file(secret_file, std::string(kSecret) + "\n")); }

Words Secured::node_flags() const {
  return {"--tls-cert", certificates.cert(), "--tls-key",     certificates.key(),
          "--tls-ca",   certificates.ca(),   "--secret-file", secret_file};
}

base::Finished Secured::command(const Node& node, Words arguments) const {
  arguments.insert(arguments.end(),
                   {"--server", secure_url(node), "--tls-ca", certificates.ca(), "--password-file", secret_file});
  return support::run_waltide(arguments);
}

std::string Secured::run(const Node& node, Words arguments) const {
  const base::Finished done = command(node, std::move(arguments));
  if (done.status != 0) throw std::runtime_error(done.errors);
  return std::string(base::trim(done.output));
}

std::pair<int, std::string> Secured::curl(const Node& node, const std::string& path, Words flags) const {
  flags.insert(flags.begin(), {"curl", "-s", "--noproxy", "*", "--cacert", certificates.ca(), "-w", "%{http_code}",
                               secure_url(node) + path});
  const std::string output = must(base::run_command({flags})).output;
  return {std::stoi(output.substr(output.size() - 3)), output.substr(0, output.size() - 3)};
}

void Secured::await_ready(const Node& node) const {
  const Words own_certificate = {"--cert", certificates.cert(), "--key", certificates.key()};
  if (!eventually([&] { return curl(node, "/readyz", own_certificate).first == 200; }, base::Seconds(90))) {
    throw std::runtime_error(fmt::format("node {} is not ready", node.id));
  }
}

}  // namespace rig
