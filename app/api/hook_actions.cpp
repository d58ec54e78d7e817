#include "app/api/hook_actions.h"

#include <algorithm>

#include "app/api/component_control.h"
#include "app/api/request_fields.h"
#include "app/pipeline/point_in_time.h"
#include "base/text/command_text.h"
#include "sinks/hook/admin/hook_admin.h"
#include "sinks/hook/kind/kind.h"
#include "sinks/registry/registry.h"

namespace app::hook_actions {
namespace {

using base::Json;
using base::Result;
using sinks::hook::Gap;
using sinks::hook::HookAdmin;
using sinks::hook::LetterFilter;
using sinks::hook::LetterSelection;
using sinks::hook::WaitingLetters;

constexpr base::Seconds kAcceptGapTimeout{5};
constexpr int64_t kListedLetters = 1000;

Result<std::unique_ptr<HookAdmin>> open_hook_admin(const Supervisor& supervisor, const ActionSubject& subject) {
  if (subject.component.is_hook())
    return HookAdmin::open(supervisor.client(), subject.component.spec, subject.hook_options);
  const std::string id = subject.component.id();
  return base::bad_usage("{} {} is not a {} sink", subject.component.kind(), subject.name(),
                         sinks::kind_titles(sinks::hook::is_hook_kind))
      .fix("name one that is; to copy its tables again, run `{}`", subject.component.is_source()
                                                                       ? base::waltide_command("resync {}", id)
                                                                       : base::waltide_command("backfill {}", id));
}

const sinks::HookFilter* known_filter(const ActionSubject& subject) {
  return subject.has_settings ? &subject.hook_options.filter : nullptr;
}

Json gaps_json(const std::vector<Gap>& gaps) {
  Json list = Json::array();
  for (const Gap& gap : gaps) list.push(gap.status().to_json());
  return list;
}

base::Failure names_nothing(std::string_view key) {
  return base::bad_usage("`{}` is empty", key).fix("leave it out if you mean all");
}

Result<int64_t> since_of(const Json& request) {
  const Json& since = request["since"];
  if (since.type() == Json::Type::kNumber) return std::max<int64_t>(since.integer(), 0);
  if (since.text() == "start" || since.text() == "earliest" || since.text() == "beginning") return 0;
  Result<int64_t> moment = parse_point_in_time(since.text(), base::unix_ms(), "");
  if (!moment) moment.error().fix += ", or start";
  return moment;
}

Result<LetterSelection> selection_of(const Json& request) {
  WT_ASSIGN(const std::vector<std::string> ids, texts_field(request, "ids"));
  WT_ASSIGN(const std::vector<int64_t> numbers, counts_field(request, "numbers"));
  WT_ASSIGN(const std::string filter, text_field(request, "filter"));
  LetterSelection selection{{ids.begin(), ids.end()}, {numbers.begin(), numbers.end()}, LetterFilter(filter)};
  if (request.has("numbers") && numbers.empty()) return names_nothing("numbers");
  if (request.has("filter") && selection.filter.matches_all()) return names_nothing("filter");
  WT_ASSIGN(selection.below, count_field(request, "below"));
  WT_ASSIGN(selection.count, count_field(request, "count"));
  return selection;
}

Json settled_json(const ActionSubject& subject, const WaitingLetters::Settled& settled) {
  Json letters = Json::array();
  for (const sinks::hook::LetterSummary& summary : settled.named) {
    Json letter = Json::object();
    summary.add_to_json(letter);
    letters.push(std::move(letter));
  }
  return Json::object(
      {{"name", subject.name()}, {"count", settled.count}, {"events", settled.events}, {"letters", letters}});
}

}  // namespace

Result<Json> list_gaps(Supervisor& supervisor, const ActionSubject& subject, const Json& /*request*/) {
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(const std::vector<Gap> gaps, hook_admin->gaps(known_filter(subject)));
  return Json::object({{"name", subject.name()}, {"gaps", gaps_json(gaps)}});
}

Result<Json> accept_gaps(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  WT_ASSIGN(const std::vector<std::string> ids, texts_field(request, "ids"));
  if (request.has("ids") && ids.empty()) return names_nothing("ids");
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(std::vector<Gap> open, hook_admin->gaps(known_filter(subject)));
  WT_ASSIGN(const std::vector<Gap> accepted, hook_admin->accept_gaps({ids.begin(), ids.end()}, known_filter(subject)));
  const auto is_accepted = [&](const std::string& id) { return std::ranges::count(accepted, id, &Gap::id) > 0; };
  std::erase_if(open, [&](const Gap& gap) { return is_accepted(gap.id()); });
  WT_TRY(await(kAcceptGapTimeout, [&] {
    return std::ranges::none_of(reported_gaps(supervisor, subject.component), is_accepted, &sinks::hook::GapStatus::id);
  }));
  return Json::object({{"name", subject.name()},
                       {"accepted_gaps", gaps_json(accepted)},
                       {"open_gaps", gaps_json(open)},
                       {"paused", subject.is_paused}});
}

Result<Json> count_replay(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  WT_ASSIGN(const int64_t since_ms, since_of(request));
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(const HookAdmin::ReplayCount count, hook_admin->count_replay(since_ms));
  return Json::object({{"name", subject.name()},
                       {"since_ms", since_ms},
                       {"events", count.events},
                       {"exact", count.exact && subject.has_settings},
                       {"waiting", why_waiting(supervisor, subject)}});
}

Result<Json> replay(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  WT_ASSIGN(const int64_t since_ms, since_of(request));
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_TRY(hook_admin->replay(since_ms));
  return Json::object(
      {{"name", subject.name()}, {"since_ms", since_ms}, {"waiting", why_waiting(supervisor, subject)}});
}

Result<Json> list_dead(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  WT_ASSIGN(const std::optional<int64_t> limit, count_field(request, "limit"));
  WT_ASSIGN(const std::optional<int64_t> skip, count_field(request, "skip"));
  WT_ASSIGN(const std::string filter, text_field(request, "filter"));
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(HookAdmin::DeadLetterList page,
            hook_admin->list_dead(limit.value_or(kListedLetters), LetterFilter(filter), skip.value_or(0)));
  return Json::object({{"name", subject.name()},
                       {"total", page.total},
                       {"matching", page.matching},
                       {"below", page.below},
                       {"can_retry", subject.hook_options.dead_letter_after.has_value()},
                       {"letters", Json::array(std::move(page.oldest))}});
}

Result<Json> retry_dead(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  WT_ASSIGN(const LetterSelection selection, selection_of(request));
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(const WaitingLetters::Settled settled, hook_admin->retry_dead(selection));
  Json answer = settled_json(subject, settled);
  answer.set("waiting", settled.count == 0 ? Json() : why_waiting(supervisor, subject));
  return answer;
}

Result<Json> drop_dead(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  WT_ASSIGN(const LetterSelection selection, selection_of(request));
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(const WaitingLetters::Settled settled, hook_admin->drop_dead(selection));
  return settled_json(subject, settled);
}

}  // namespace app::hook_actions
