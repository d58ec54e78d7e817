#include "app/api/component_control.h"

#include <algorithm>

#include "app/runtime/status/component_status.h"
#include "base/text/command_text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

/// Longer than a dead worker stays a member of its consumer group.
constexpr base::Seconds kPauseTimeout{20};
constexpr base::Seconds kResumeTimeout{5};
constexpr base::Millis kAwaitPollInterval{20};

bool all_have_applied(const Supervisor& supervisor, const Supervisor::Snapshot& snapshot, const std::string& id,
                      int64_t offset) {
  return snapshot.applied_offset > offset &&
         std::ranges::all_of(task_reports(id, snapshot, supervisor.options().node),
                             [&](const auto& entry) { return entry.second.applied_offset > offset; });
}

/// Writes the control record, and waits until this process and every live node have applied it.
Result<> request_pause(Supervisor& supervisor, const Component& component, bool paused) {
  const Json::Member record[] = {{pause_key(component), Json::object({{"paused", paused}})}};
  WT_ASSIGN(const int64_t offset, stream::write_control_records(supervisor.client(), record));
  WT_ASSIGN(const bool applied, await(kPauseTimeout, [&] {
              return all_have_applied(supervisor, supervisor.snapshot(), component.id(), offset);
            }));
  if (applied) return {};
  return base::transient("the request is recorded, but a worker is slow to stop")
      .fix("watch `{}`", base::waltide_command("status"));
}

/// Whether the component's consumer group has a member in another process.
Result<bool> runs_elsewhere(const stream::Client& client, const Component& component) {
  WT_ASSIGN(const stream::GroupDescription group, client.describe_group(component.spec.group()));
  const std::string& instance = client.instance();
  // A static member stays in its consumer group for a while after it has stopped.
  const auto is_ours = [&](const std::string& id) {
    return !instance.empty() && (id.starts_with(instance + "-") || id.starts_with(instance + "."));
  };
  return !std::ranges::all_of(group.members, is_ours, &stream::MemberDescription::id);
}

}  // namespace

Result<bool> await(base::Millis timeout, const std::function<Result<bool>()>& done) {
  for (const base::Instant deadline = base::now() + timeout;; std::this_thread::sleep_for(kAwaitPollInterval)) {
    WT_ASSIGN(const bool is_done, done());
    if (is_done || base::now() > deadline) return is_done;
  }
}

Result<> pause_component(Supervisor& supervisor, const Component& component) {
  WT_TRY(request_pause(supervisor, component, true));
  const stream::Client& client = supervisor.client();
  const auto is_resumed = [&](const ComponentSpec& spec) {
    return spec.component.id() == component.id() && !spec.is_paused;
  };
  const auto has_stopped = [&]() -> Result<bool> {
    // Somebody may have resumed it already, and then its group never stays empty.
    if (std::ranges::any_of(*supervisor.snapshot().specs, is_resumed)) return true;
    WT_ASSIGN(const bool running, runs_elsewhere(client, component));
    return !running;
  };
  WT_ASSIGN(const bool stopped, await(kPauseTimeout, has_stopped));
  if (stopped) return {};
  return base::transient("the pause is recorded, but group {} still has a member", component.spec.group())
      .fix("look at the other processes that run it");
}

Result<> resume_component(Supervisor& supervisor, const Component& component) {
  WT_TRY(request_pause(supervisor, component, false));
  const stream::Client& client = supervisor.client();
  const auto is_under_way = [&]() -> Result<bool> {
    const auto entries = task_reports(component.id(), supervisor.snapshot(), supervisor.options().node);
    if (entries.empty()) return runs_elsewhere(client, component);
    return std::ranges::any_of(
        entries, [](const auto& entry) { return entry.second.status.state != base::WorkerState::kStarting; });
  };
  WT_TRY(await(kResumeTimeout, is_under_way));
  return {};
}

bool await_applied(Supervisor& supervisor, int64_t offset, const Outline& components,
                   const std::vector<std::string>& removed) {
  const auto has_taken_effect = [&] {
    const Supervisor::Snapshot snapshot = supervisor.snapshot();
    const auto entries = [&](const std::string& id) { return task_reports(id, snapshot, supervisor.options().node); };
    const auto runs = [&](const Component& component) {
      return all_have_applied(supervisor, snapshot, component.id(), offset) &&
             std::ranges::any_of(entries(component.id()), [](const auto& entry) { return entry.second.is_placed; });
    };
    const auto is_gone = [&](const std::string& id) {
      // A file that a node was started with takes over again.
      const auto is_it = [&](const ComponentSpec& spec) { return spec.component.id() == id; };
      return entries(id).empty() || std::ranges::any_of(*snapshot.specs, is_it);
    };
    return snapshot.applied_offset > offset && std::ranges::all_of(components, runs) &&
           std::ranges::all_of(removed, is_gone);
  };
  return await(kPauseTimeout, has_taken_effect).value_or(false);
}

}  // namespace app
