#include "broker/groups/consumer/topic_catalog.h"

#include <re2/re2.h>

#include "base/text/text.h"
#include "broker/internal_topics.h"

namespace broker {
namespace {

constexpr size_t kMaxQuotedRegexBytes = 200;

RE2::Options regex_options() {
  RE2::Options options(RE2::Latin1);  // Topics have ASCII names, and this takes fewer instructions than UTF-8.
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_max_mem(2 << 20);
  return options;
}

}  // namespace

Answer<> TopicCatalog::check_regex(const std::string& regex) {
  const RE2 compiled(regex, regex_options());
  const std::string quoted = base::abbreviate(regex, kMaxQuotedRegexBytes);
  if (compiled.error_code() == RE2::ErrorPatternTooLarge || compiled.ProgramSize() > kMaxRegexInstructions) {
    return reject(ErrorCode::kInvalidRegularExpression,
                  "The regular expression '{}' is too large. Shorten it, or subscribe to the topics by name.", quoted);
  }
  if (compiled.ok()) return {};
  return reject(ErrorCode::kInvalidRegularExpression,
                "'{}' is no regular expression in RE2's syntax, which has no lookarounds or backreferences: {}.",
                quoted, base::abbreviate(compiled.error(), kMaxQuotedRegexBytes));
}

std::shared_ptr<const TopicSizes> TopicCatalog::resolve(const Subscription& subscription) {
  TopicSizes sizes;
  const auto add = [&](const controller::TopicInfo* topic) {
    if (topic == nullptr) return;
    if (!subscription.caller || metadata_.access().allows(*subscription.caller, controller::Operation::kDescribe,
                                                          controller::Resource::kTopic, topic->name)) {
      sizes[topic->id] = static_cast<int32_t>(topic->partitions.size());
    }
  };
  for (const std::string& name : subscription.topics) add(metadata_.find_topic(name));
  if (!subscription.regex.empty()) {
    for (const Uuid id : matches_of(subscription.regex)) add(metadata_.find_topic(id));
  }
  return *results_.insert(std::make_shared<const TopicSizes>(std::move(sizes))).first;
}

bool TopicCatalog::is_changed_by(const controller::Record& record) {
  using namespace controller;
  return std::holds_alternative<TopicCreated>(record) || std::holds_alternative<TopicDeleted>(record) ||
         std::holds_alternative<PartitionsAdded>(record) || std::holds_alternative<UserChanged>(record) ||
         std::holds_alternative<AclChanged>(record);
}

void TopicCatalog::invalidate() {
  ++version_;
  matches_.clear();
}

void TopicCatalog::trim() {
  matches_.clear();
  std::erase_if(results_, [](const auto& result) { return result.use_count() == 1; });
}

const std::vector<Uuid>& TopicCatalog::matches_of(const std::string& regex) {
  const auto [entry, is_new] = matches_.try_emplace(regex);
  if (!is_new) return entry->second;
  const RE2 compiled(regex, regex_options());
  for (const auto& [name, topic] : metadata_.topics()) {
    if (!is_internal_topic(name) && RE2::FullMatch(name, compiled)) entry->second.push_back(topic.id);
  }
  return entry->second;
}

}  // namespace broker
