#include <gmock/gmock.h>

#include <fstream>

#include "app/node/host.h"
#include "app/pipeline/pipeline_file.h"
#include "app/pipeline/secrets.h"
#include "base/config/json_schema.h"
#include "base/files/temp_dir.h"
#include "base/files/whole_file.h"
#include "base/net/socket.h"
#include "base/tasks/optional_json.h"
#include "sinks/registry/registry.h"
#include "stream/client/client.h"
#include "tests/support/expect.h"

// A kind of sink that belongs to neither core, and that no code outside this file knows. It copies the values in the
// first partition of a topic to a file. docs/internals/adding-a-sink.md walks through it.
namespace app::lines {
namespace {

using base::Result;

struct LinesStatus final : base::StatusDetails {
  int64_t bytes_written = 0;

  void add_to_json(base::Json& entry) const override { entry.set("bytes_written", bytes_written); }
};

class LinesWorker final : public base::BlockingWorker {
 public:
  LinesWorker(stream::Client client, const sinks::SinkSpec& spec, std::string path)
      : client_(std::move(client)), topic_(spec.topics.at(0)), path_(std::move(path)), board_("sink " + spec.name) {}

  void run(std::stop_token stop) override {
    base::supervise(stop, board_, [&] { return copy(stop); });
  }

  [[nodiscard]] base::WorkerStatus status() const override { return board_.snapshot(); }

 private:
  Result<> copy(const std::stop_token& stop) {
    WT_ASSIGN(const auto records, client_.read({{{topic_, 0}, stream::kEarliest}}));
    std::ofstream file(path_);
    board_.set_state(base::WorkerState::kStreaming);
    while (!stop.stop_requested()) {
      WT_ASSIGN(const stream::Message record, records->next(base::Millis(50)));
      if (!record) continue;
      file << record.value() << '\n' << std::flush;
      board_.update_details<LinesStatus>([&](LinesStatus& status) { status.bytes_written = file.tellp(); });
      board_.add_events(1);
    }
    return {};
  }

  const stream::Client client_;
  const std::string topic_;
  const std::string path_;
  base::StatusBoard board_;
};

class LinesConfig final : public sinks::SinkConfig {
 public:
  explicit LinesConfig(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] std::unique_ptr<base::Worker> make_worker(const stream::Client& client, const sinks::SinkSpec& spec,
                                                          int32_t /*index*/) const override {
    return std::make_unique<LinesWorker>(client, spec, path_);
  }

 private:
  const std::string path_;
};

class LinesKind final : public sinks::Kind {
 public:
  [[nodiscard]] std::string_view name() const override { return "lines"; }
  [[nodiscard]] std::vector<sinks::SecretKey> secret_keys() const override { return {{"passphrase"}}; }
  [[nodiscard]] sinks::PlacementClass placement() const override { return sinks::PlacementClass::kLocalFile; }
  [[nodiscard]] bool reads_plain_topics() const override { return true; }

  [[nodiscard]] sinks::KindSchema schema() const override {
    namespace json_schema = base::json_schema;
    return {"lines", json_schema::properties({{"lines", "The path of the file.", json_schema::text()}}),
            json_schema::properties({{"passphrase", "Only here to be kept secret.", json_schema::text()}})};
  }

  Result<std::shared_ptr<const sinks::SinkConfig>> read(
      const base::Setting& sink, std::span<const sinks::SourceSummary> /*sources*/) const override {
    WT_ASSIGN(std::string path, sink["lines"].text());
    return std::make_shared<const LinesConfig>(std::move(path));
  }

  [[nodiscard]] std::shared_ptr<const base::StatusDetails> read_status(const base::Json& entry) const override {
    const std::optional<int64_t> bytes = base::optional_number<int64_t>(entry["bytes_written"]);
    if (!bytes) return nullptr;
    auto status = std::make_shared<LinesStatus>();
    status->bytes_written = *bytes;
    return status;
  }
};

using support::error_of;
using support::must;
using testing::HasSubstr;

class ANewKindOfSink : public testing::Test {
 protected:
  void SetUp() override { sinks::registered_kinds().push_back(&kind); }
  void TearDown() override { sinks::registered_kinds().pop_back(); }

  static Result<Revision> parse(const std::string& keys) {
    return Revision::parse(fmt::format("sinks: {{out: {{from: 'topic:carts', {}}}}}", keys), "shop.yaml",
                           base::process_environment);
  }

  const LinesKind kind;
};

TEST_F(ANewKindOfSink, BringsItsKeysItsSecretsAndItsPlacement) {
  EXPECT_THAT(error_of(parse("lines: a, pasphrase: b")), HasSubstr("did you mean 'passphrase'?"));
  EXPECT_THAT(error_of(parse("lines: a, mode: parallel")), HasSubstr("unknown key 'mode'"));
  EXPECT_THAT(error_of(parse("tape: a")), testing::EndsWith("email, lines"));

  const Revision revision = must(parse("lines: a, passphrase: b"));
  EXPECT_THAT(plaintext_secrets(revision.written), testing::ElementsAre("sinks.out.passphrase"));
  const Component stored = decode_outline(encode_outline(outline_of(revision.pipeline))).at(0);
  EXPECT_EQ(stored.sink_kind(), &kind);
  EXPECT_EQ(stored.placement(), sinks::PlacementClass::kLocalFile);
}

TEST_F(ANewKindOfSink, RunsFromAPipelineFileAndShowsItsOwnStatus) {
  const base::TempDir folder = must(base::TempDir::create("waltide-kind"));
  const std::string path = folder.path() / "carts.txt";
  const auto host = must(Host::open({.data_dir = folder.path() / "data",
                                     .listen = must(base::reserve_loopback_address()).text(),
                                     .http = must(base::reserve_loopback_address()).text()},
                                    {must(parse("lines: " + path))}));
  const stream::NewTopic topic{"carts", 1};
  must(host->client().create_topics({&topic, 1}));
  const schemas::Record records[] = {{.value = "one"}, {.value = "two"}};
  must(host->client().append("carts", records));
  must(host->start());

  ASSERT_TRUE(support::eventually([&] { return host->status_reporter().status().sinks.at(0).worker.events == 2; }));
  EXPECT_EQ(must(base::read_file(path)), "one\ntwo\n");
  const base::Json json = host->status_reporter().status().to_json();
  EXPECT_EQ(json["sinks"].items().at(0)["target"].text(), "lines");
  const SinkEntry entry = ClusterStatus::from_json(json).sinks.at(0);
  EXPECT_EQ(entry.state_name(), "streaming");
  ASSERT_NE(entry.worker.details_as<LinesStatus>(), nullptr);
  EXPECT_EQ(entry.worker.details_as<LinesStatus>()->bytes_written, 8);
}

}  // namespace
}  // namespace app::lines
