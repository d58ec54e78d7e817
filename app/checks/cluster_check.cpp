#include "app/checks/cluster_check.h"

#include <algorithm>

#include "base/text/text.h"
#include "stream/client/client.h"
#include "stream/connect.h"
#include "stream/rdkafka/user_settings.h"

namespace app {
namespace {

using base::fail;
using base::Result;
using stream::ClusterFacts;
using stream::Settings;
using Severity = Finding::Severity;

constexpr const char* kSubject = "brokers";
constexpr const char* kMinInSync = "min.insync.replicas";
constexpr const char* kUnclean = "unclean.leader.election.enable";

Finding finding(Severity severity, base::Failure failure) { return {severity, kSubject, std::move(failure).error()}; }

/// What decides whether a topic keeps its acknowledged records.
struct Replication {
  int64_t replicas = 0;
  int64_t min_in_sync = 0;
  bool unclean = false;

  auto operator<=>(const Replication&) const = default;
};

Replication replication_of(const ClusterFacts& facts, Settings own) {
  if (const auto factor = facts.number("default.replication.factor")) own.emplace("replicas", std::to_string(*factor));
  own.insert(facts.config.begin(), facts.config.end());
  const auto number = [&](const char* name) { return base::parse_number<int64_t>(own[name]).value_or(0); };
  return {number("replicas"), number(kMinInSync), own[kUnclean] == "true"};
}

/// A setting that the cluster does not report is zero, and causes no warning.
void check_replication(const Replication& replication, const std::string& which, bool are_new, int32_t brokers,
                       std::vector<Finding>& findings) {
  const auto warn = [&](base::Failure failure) { findings.push_back(finding(Severity::kWarning, std::move(failure))); };
  const std::string_view where = are_new ? "on the brokers" : "on those topics";
  if (replication.replicas == 1) {
    warn(fail("the replication factor of {} is 1, so one broker's failure can lose acknowledged events", which)
             .fix("{}, with {}=2",
                  brokers < 3 ? "run three brokers and keep three replicas"
                  : are_new   ? "set default.replication.factor=3 on the brokers"
                              : "reassign them to three replicas",
                  kMinInSync));
  } else if (replication.replicas > 1 && replication.min_in_sync == 1) {
    warn(fail("{} is 1 for {}, so a write can be acknowledged by one broker alone, and lost with it", kMinInSync, which)
             .fix("set {}=2 {}", kMinInSync, where));
  }
  if (replication.unclean) {
    warn(fail("{} is on for {}, so a replica that lacks acknowledged events can become the leader", kUnclean, which)
             .fix("set {}=false {}", kUnclean, where));
  }
}

Finding size_limit(const ClusterFacts& facts) {
  std::string text = fmt::format("{} broker{}; the message size limit is {} bytes in the topics that Waltide creates",
                                 facts.brokers, facts.brokers == 1 ? "" : "s", facts.record_bytes());
  if (const auto standard = facts.number("message.max.bytes")) {
    text += fmt::format(", and by default {} in others (message.max.bytes)", *standard);
  }
  return finding(Severity::kFine, fail("{}", text));
}

bool belongs_to(const Pipeline& pipeline, std::string_view topic) {
  return std::ranges::any_of(pipeline.sources, [&](const Source& source) {
    const connectors::SourceSpec& spec = source.spec;
    return topic.starts_with(spec.topic_prefix() + ".") || topic.starts_with("_waltide." + spec.name + ".");
  });
}

Result<std::vector<Finding>> inspect(const Pipeline& pipeline, const stream::Client& client) {
  WT_ASSIGN(const ClusterFacts facts, stream::read_cluster_facts(client));
  WT_ASSIGN(const auto existing, client.topics());
  std::vector<std::string> names;
  for (const auto& [name, topic] : existing) {
    if (belongs_to(pipeline, name)) names.push_back(name);
  }
  WT_ASSIGN(auto topics, client.topic_settings(names));
  for (const std::string& name : names) topics[name]["replicas"] = std::to_string(existing.at(name).replicas);
  return check_cluster_settings(facts, topics);
}

}  // namespace

std::vector<Finding> check_cluster_settings(const ClusterFacts& facts, const std::map<std::string, Settings>& topics) {
  std::vector<Finding> findings = {size_limit(facts)};
  if (facts.config.empty()) {
    findings.push_back(
        finding(Severity::kWarning,
                fail("the brokers do not tell their settings, so their size limit and replication are unchecked")
                    .fix("allow DescribeConfigs on the cluster, or see to 3 replicas and {}=2 yourself", kMinInSync)));
  }
  const Replication standard = replication_of(facts, {});
  check_replication(standard, "new topics", true, facts.brokers, findings);
  std::map<Replication, std::vector<std::string>> others;
  for (const auto& [name, own] : topics) others[replication_of(facts, own)].push_back(name);
  others.erase(standard);
  for (const auto& [replication, names] : others) {
    const std::string more = names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
    check_replication(replication, "topic " + names.front() + more, false, facts.brokers, findings);
  }
  return findings;
}

Result<stream::Client> outside_cluster(const std::string& brokers, const Pipeline& pipeline) {
  const Result<ClusterFacts> facts = stream::read_cluster_facts(stream::outside_client(brokers, pipeline.kafka));
  if (!facts) return base::within(facts.error(), "{}", brokers);
  Settings settings = pipeline.kafka;
  settings[stream::rdkafka::kRecordLimitSetting] = std::to_string(facts->record_bytes());
  return stream::outside_client(brokers, std::move(settings));
}

std::vector<Finding> check_cluster(const Pipeline& pipeline, const std::string& brokers) {
  Result<std::vector<Finding>> findings = inspect(pipeline, stream::outside_client(brokers, pipeline.kafka));
  if (findings) return *std::move(findings);
  return {finding(Severity::kBlocker, base::within(findings.error(), "{}", brokers))};
}

}  // namespace app
