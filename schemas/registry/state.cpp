#include "schemas/registry/state.h"

namespace schemas::registry {

std::vector<int32_t> Subject::numbers(bool with_deleted) const {
  std::vector<int32_t> found;
  for (const auto& [number, version] : versions) {
    if (with_deleted || !version.is_deleted) found.push_back(number);
  }
  return found;
}

bool State::apply(const Change& change) {
  constexpr size_t kBytesOfAnyChange = 400;
  if (change.revision != revision(change.subject)) return false;
  if (change.kind == Change::Kind::kRegister && !add_version(change)) return false;
  Subject& subject = subjects_[change.subject];
  for (const int32_t number : change.versions) {
    const auto found = subject.versions.find(number);
    if (found == subject.versions.end()) continue;
    if (change.kind == Change::Kind::kSoftDelete) found->second.is_deleted = true;
    if (change.kind == Change::Kind::kHardDelete) {
      schemas_.at(found->second.id).uses.erase({change.subject, number});
      subject.versions.erase(found);
    }
  }
  subject.settings = change.settings;
  ++subject.changes;
  bytes_ += kBytesOfAnyChange + 2 * change.subject.size();
  return true;
}

bool State::add_version(const Change& change) {
  const int32_t number = change.versions.at(0);
  if (subject(change.subject).versions.contains(number)) return false;
  const std::optional<int32_t> known = change.id ? change.id : id_of(change.guid);
  if (!known && highest_id() == INT32_MAX) return false;
  const int32_t id = known ? *known : highest_id() + 1;
  if (const StoredSchema* holder = schema(id); holder == nullptr) {
    schemas_[id] = {change.schema, change.guid, {}};
    ids_.emplace(change.guid, id);
    bytes_ += change.schema.size();
  } else if (holder->guid != change.guid) {
    return false;
  }
  schemas_[id].uses.emplace(change.subject, number);
  subjects_[change.subject].versions[number] = {id};
  return true;
}

const Subject& State::subject(std::string_view name) const {
  static const Subject kEmpty;
  const auto found = subjects_.find(name);
  return found == subjects_.end() ? kEmpty : found->second;
}

int64_t State::revision(std::string_view name) const {
  return subject("").changes + (name.empty() ? 0 : subject(name).changes);
}

Level State::level_of(std::string_view name) const {
  return subject(name).settings.level.value_or(subject("").settings.level.value_or(Level::kBackward));
}

Mode State::mode_of(std::string_view name) const {
  return subject(name).settings.mode.value_or(subject("").settings.mode.value_or(Mode::kReadWrite));
}

const StoredSchema* State::schema(int32_t id) const {
  const auto found = schemas_.find(id);
  return found == schemas_.end() ? nullptr : &found->second;
}

std::optional<int32_t> State::id_of(std::string_view guid) const {
  const auto found = ids_.find(guid);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace schemas::registry
