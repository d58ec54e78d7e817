#pragma once

#include <memory>
#include <string>
#include <vector>

#include "broker/handlers/api.h"
#include "broker/protocol/admin_messages.h"
#include "controller/metadata/proposal.h"

/// What the handlers that change the metadata share.
namespace broker {

ApiError to_api_error(const controller::Refusal& refusal);

template <typename T>
Answer<T> to_answer(controller::Decided<T> decided) {
  if (!decided) return std::unexpected(to_api_error(decided.error()));
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return *std::move(decided);
  }
}

/// Writes an error, if there is one, into the part of a response that it is about.
void set_error(auto& entry, const Answer<>& outcome) {
  if (outcome) return;
  entry.error = outcome.error().code;
  entry.message = outcome.error().message;
}

/// Whether the caller may read or change ACLs. While authentication is off it fails, which tells web UIs to hide their
/// ACL page.
Answer<> check_acl_right(const Call& call, Operation operation);
/// Whether the caller may read or change the settings of a topic or a broker.
Answer<> check_config_right(const Call& call, Operation operation, ResourceType type, const std::string& name);

/// Refuses the offsets topic, which only the broker manages.
Answer<> check_not_internal(const std::string& topic);
/// The topic that a request to alter settings is aimed at.
Answer<const controller::TopicInfo*> find_configurable(const controller::Metadata& metadata, ResourceType type,
                                                       const std::string& name);
/// Fails if one request names a setting twice.
template <typename Setting>
Answer<> check_distinct(const std::vector<Setting>& settings) {
  std::set<std::string_view> names;
  for (const Setting& setting : settings) {
    if (!names.insert(setting.name).second)
      return reject(ErrorCode::kInvalidRequest, "{} is named twice.", setting.name);
  }
  return {};
}
Answer<controller::ConfigOverrides> to_overrides(const std::vector<ConfigValue>& values);
ConfigType wire_type(controller::TopicSetting::Type type);
/// Every setting of a topic, with its value and where that comes from.
std::vector<DescribeConfigsResponse::Config> describe_settings(const controller::TopicInfo& topic);

/// Where several items name the same resource, keeps one and gives it an error, since it is unclear which is meant.
template <typename Item, typename Entry>
void refuse_repeats(std::vector<Item>& items, std::vector<Entry>& answers) {
  const auto identity = [](const Entry& entry) {
    if constexpr (requires { entry.type; }) {
      return std::pair(entry.name, entry.type);
    } else if constexpr (requires { entry.id; }) {
      return std::pair(entry.name, entry.id);
    } else {
      return entry.name;
    }
  };
  std::map<decltype(identity(Entry())), size_t> places;
  std::vector<Item> distinct_items;
  std::vector<Entry> distinct_answers;
  for (size_t i = 0; i < items.size(); ++i) {
    const auto [first, is_new] = places.try_emplace(identity(answers[i]), distinct_items.size());
    if (is_new) {
      distinct_items.push_back(std::move(items[i]));
      distinct_answers.push_back(std::move(answers[i]));
    } else {
      set_error(distinct_answers[first->second],
                reject(ErrorCode::kInvalidRequest, "It is named twice. Name it once."));
    }
  }
  items = std::move(distinct_items);
  answers = std::move(distinct_answers);
}

/// Decides the items of one request in one proposal, and replies once it is committed. `answers` holds an entry for
/// each item. `decide(proposal, item, entry)` returns an Answer<>, whose error goes into the entry. It is not called
/// for an entry that has an error already.
template <typename Response, typename Item, typename Entry, typename Decide>
void decide_each(const ChangeMetadata& change, const Call& call, std::vector<Item> items, std::vector<Entry> answers,
                 bool validate_only, const Decide& decide) {
  const auto entries = std::make_shared<std::vector<Entry>>(std::move(answers));
  change(
      [items = std::move(items), entries, validate_only, decide](controller::Proposal& proposal) {
        for (size_t i = 0; i < items.size(); ++i) {
          Entry& entry = (*entries)[i];
          if (entry.error == ErrorCode::kNone) set_error(entry, decide(proposal, items[i], entry));
        }
        if (validate_only) proposal.discard();
      },
      [call, entries](const controller::Decided<>& outcome) {
        for (Entry& entry : *entries) {
          if (entry.error == ErrorCode::kNone) set_error(entry, to_answer(outcome));
        }
        call.reply(Response{0, std::move(*entries)});
      });
}

/// Like decide_each(), but refuses a resource that is named twice.
template <typename Response, typename Item, typename Entry, typename Decide>
void change_metadata(const ChangeMetadata& change, const Call& call, std::vector<Item> items,
                     std::vector<Entry> answers, bool validate_only, const Decide& decide) {
  refuse_repeats(items, answers);
  decide_each<Response>(change, call, std::move(items), std::move(answers), validate_only, std::move(decide));
}

}  // namespace broker
