#include "tests/support/waltide.h"

#include <httplib.h>

#include "base/files/whole_file.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace support {

std::string waltide_program() {
  // Test programs are built one folder below the product.
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "waltide";
}

base::Finished run_waltide(std::vector<std::string> arguments, std::vector<std::string> environment) {
  arguments.insert(arguments.begin(), waltide_program());
  return must(base::run_command({std::move(arguments), std::move(environment)}));
}

namespace {

/// Set to run a test's pipelines on a cluster that is empty and at this address, and not on the node's own broker.
const char* outside_brokers() { return std::getenv("WALTIDE_TEST_BROKERS"); }

}  // namespace

Waltide::Waltide(Cluster cluster)
    : has_own_broker_(cluster == Cluster::kOwn || outside_brokers() == nullptr),
      folder_(must(base::TempDir::create("waltide-test"))),
      listen_(must(has_own_broker_ ? base::reserve_loopback_address() : base::Address::parse(outside_brokers()))),
      http_(must(base::reserve_loopback_address())) {}

Waltide::~Waltide() {
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0 || std::getenv("WALTIDE_LOG") != nullptr) {
    std::fputs(log().c_str(), stdout);
  }
}

std::string Waltide::write_pipeline(const std::string& text, const std::string& name) {
  must(base::write_file(folder_.path() / name, text));
  return folder_.path() / name;
}

std::vector<std::string> Waltide::with_flags(std::vector<std::string> arguments) const {
  arguments.insert(arguments.end(), {"--data-dir", data_dir(), "--http", http_.text()});
  if (has_own_broker_) {
    arguments.insert(arguments.end(), {"--listen", brokers()});
  } else if (std::ranges::count(arguments, "serve") > 0) {
    arguments.insert(arguments.end(), {"--listen", must(base::reserve_loopback_address()).text()});
  } else if (std::ranges::count(arguments, "--brokers") == 0) {
    arguments.insert(arguments.end(), {"--brokers", brokers()});
  }
  return arguments;
}

void Waltide::launch(std::vector<std::string> arguments, std::vector<std::string> environment) {
  arguments.insert(arguments.begin(), program);
  const std::filesystem::path log = folder_.path() / "log";
  process_.emplace(
      must(base::Process::start({with_flags(std::move(arguments)), std::move(environment), {}, log, log})));
}

int Waltide::end(int signal) {
  process_->signal(signal);
  const std::optional<int> status = process_->wait(base::Seconds(30));
  if (!status) throw std::runtime_error("waltide did not exit:\n" + log());
  process_.reset();
  return *status;
}

void Waltide::delete_data() const {
  std::filesystem::remove_all(data_dir());
  if (!has_own_broker_) empty_cluster(rdkafka_client({brokers()}));
}

std::pair<int, std::string> Waltide::get(const std::string& path) const {
  const httplib::Result reply = httplib::Client(server()).Get(path);
  return reply ? std::pair(reply->status, reply->body) : std::pair(0, std::string());
}

base::Json Waltide::status_of(const std::string& name) const {
  const base::Json status = base::Json::parse(get("/v1/status").second).value_or(base::Json());
  for (const base::Json& list : status.items()) {
    for (const base::Json& entry : list.items()) {
      if (entry["name"].text() == name) return entry;
    }
  }
  return {};
}

base::Json Waltide::table_status(const std::string& name, const std::string& table) const {
  const base::Json status = status_of(name);
  for (const base::Json& entry : status["tables"].items()) {
    if (entry["name"].text() == table) return entry;
  }
  return {};
}

base::Json Waltide::await_state(const std::string& name, const std::string& state, base::Millis timeout) {
  base::Json entry;
  const auto settled = [&] { return (entry = status_of(name))["state"].text() == state || process_->wait({}); };
  if (eventually(settled, timeout) && entry["state"].text() == state) return entry;
  throw std::runtime_error(fmt::format("{} is not {}: {}\n{}", name, state, entry.dump(), log()));
}

std::string Waltide::log() const { return base::read_file(folder_.path() / "log").value_or(""); }

}  // namespace support
