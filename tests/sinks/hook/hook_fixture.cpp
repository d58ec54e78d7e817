#include "tests/sinks/hook/hook_fixture.h"

#include "schemas/formats/waltide/event_encoder.h"
#include "sinks/hook/render/filter.h"
#include "stream/marks.h"
#include "stream/topics.h"
#include "tests/support/clients.h"

namespace sinks {

using support::must;

base::WorkerStatus RunningHook::status() const {
  base::WorkerStatus worst{.state = base::WorkerState::kStreaming};
  uint64_t events = 0;
  for (const auto& worker : workers_) {
    base::WorkerStatus status = worker->status();
    events += status.events;
    if (std::pair(status.error.has_value(), status.state) >= std::pair(worst.error.has_value(), worst.state))
      worst = std::move(status);
  }
  worst.events = events;
  return worst;
}

HookTest::HookTest()
    : folder_(must(base::TempDir::create("waltide-hook"))),
      address_(must(base::reserve_loopback_address())),
      node_(must(broker::Node::start({folder_.path(), address_}))),
      client(support::native_client(address_.text())),
      options{.target = WebhookTarget{endpoint.url("/private-path")}},
      producer_(must(client.produce([this](uintptr_t, int64_t) { --unacknowledged_; }))) {
  must(stream::create_source_topics(client, "shop"));
}

void HookTest::start_broker() { node_ = must(broker::Node::start({folder_.path(), address_})); }

void HookTest::publish(schemas::TableSchema table) {
  table_ = std::move(table);
  table_.version = ++versions_[table_.topic];
  const stream::NewTopic topic{table_.topic, table_.partitions};
  must(client.create_topics({&topic, 1}));
  const std::string value = schemas::encode_schema(table_);
  produce(stream::schemas_topic("shop"), value, value);
  for (int32_t index = 0; index < table_.partitions && spec.selects("shop", table_.name); ++index) {
    partitions_[{table_.topic, index}] = stream::kLatest;
  }
}

schemas::Stamp HookTest::stamp(schemas::Op op) {
  lsn_ += 2;
  const schemas::Lsn lsn(lsn_ + (op == schemas::Op::kRead ? 1 : 0));
  return {.position = {1, lsn, 1}, .schema_version = table_.version, .op = op};
}

void HookTest::write(const schemas::Stamp& stamp, const Values& before, const Values& after, const Values& other_row) {
  schemas::EventEncoder encoder(table_, "shop", "shop");
  const auto before_cells = shop::cells(before);
  const auto after_cells = shop::cells(after);
  const bool truncate = stamp.op == schemas::Op::kTruncate;
  std::string key;
  std::string value;
  std::string meta;
  std::string other_json;
  std::string other_key;
  if (!truncate) encoder.append_key(key, after.empty() ? before_cells : after_cells);
  encoder.append_event(
      value, {stamp, shop::row_of(before_cells), shop::row_of(after_cells), 0, commit_ms.value_or(base::unix_ms())}, 0);
  stamp.append_meta(meta);

  const std::string position = stamp.position.text();
  std::vector<schemas::Header> headers = {{schemas::kPositionHeader, position}, {schemas::kMetaHeader, meta}};
  if (!other_row.empty()) {
    encoder.append_key(other_key, shop::cells(other_row));
    encoder.append_row(other_json, shop::cells(other_row));
    headers.push_back({after.empty() ? schemas::kNewKeyHeader : schemas::kOldKeyHeader, other_key});
    if (!after.empty()) headers.push_back({schemas::kOldRowHeader, other_json});
  }
  const int32_t partition =
      truncate ? static_cast<int32_t>(stamp.position.sub) : schemas::partition_for(key, table_.partitions);
  while (!must(producer_->send(producer_->topic(table_.topic), {partition, key, value, headers}, 0))) flush();
  ++unacknowledged_;
}

void HookTest::change_key(const Values& before, const Values& after) {
  schemas::Stamp half = stamp(schemas::Op::kDelete);
  half.key_change = true;
  write(half, before, {}, after);
  half.op = schemas::Op::kInsert;
  ++half.position.sub;
  write(half, {}, after, before);
}

void HookTest::truncate() {
  for (auto each = stamp(schemas::Op::kTruncate); std::cmp_less(each.position.sub, table_.partitions);
       ++each.position.sub) {
    write(each, {}, {});
  }
}

void HookTest::write_mark() {
  flush();
  stream::Mark mark{.lsn = schemas::Lsn(lsn_ + 2), .origin = stream::Origin()};
  for (const auto& [partition, end] : must(client.offsets_at(partitions_)))
    mark.tables[partition.topic].ends.push_back(end);
  produce(stream::marks_topic("shop"), "", stream::encode_mark(mark));
}

void HookTest::produce(const std::string& topic, std::string_view key, std::string_view value) {
  must(producer_->send_and_wait(producer_->topic(topic), {.key = key, .value = value}));
  if (std::ranges::count(spec.topics, topic) > 0) partitions_[{topic, 0}] = stream::kLatest;
}

void HookTest::refuse_bodies_with(const std::string& text) {
  endpoint.script([text](const support::Endpoint::Request& request) {
    return support::Endpoint::Reply{.status = request.body.contains(text) ? 400 : 200,
                                    .body = "\xff no " + request.path};
  });
}

HookTest::Texts HookTest::messages() const {
  Texts texts;
  for (const std::string& body : endpoint.accepted()) texts.push_back(json(body)["text"].text());
  return texts;
}

void HookTest::flush() {
  ASSERT_TRUE(support::eventually([&] {
    must(producer_->poll({}));
    return unacknowledged_ == 0;
  }));
}

std::unique_ptr<RunningHook> HookTest::start(const std::string& instance) {
  flush();
  must(establish_start(client, spec, hook::summary_of(options)));
  const stream::Client own = support::native_client(address_.text(), instance);
  std::vector<std::unique_ptr<base::Worker>> workers;
  workers.reserve(options.workers);
  for (int index = 0; index < options.workers; ++index) workers.push_back(make_hook_sink(own, spec, options, index));
  return std::make_unique<RunningHook>(std::move(workers));
}

int64_t HookTest::lag() {
  auto committed = must(client.committed(spec.group()));
  int64_t events = 0;
  for (const auto& [partition, end] : must(client.offsets_at(partitions_))) events += end - committed[partition].offset;
  return events;
}

bool HookTest::caught_up() {
  flush();
  return support::eventually([&] { return lag() == 0; });
}

HookTest::Texts HookTest::accepted(std::string_view column) const {
  Texts values;
  for (const std::string& body : endpoint.accepted()) values.push_back(json(body)["after"][column].text());
  return values;
}

}  // namespace sinks
