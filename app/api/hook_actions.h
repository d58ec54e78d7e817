#pragma once

#include "app/api/action_subject.h"

/// The requests about a hook's gaps, replays and dead letters. docs/reference/openapi.yaml describes them.
namespace app::hook_actions {

base::Result<base::Json> list_gaps(Supervisor& supervisor, const ActionSubject& subject, const base::Json& request);
/// Without `ids`, it accepts all.
base::Result<base::Json> accept_gaps(Supervisor& supervisor, const ActionSubject& subject, const base::Json& request);

base::Result<base::Json> count_replay(Supervisor& supervisor, const ActionSubject& subject, const base::Json& request);
base::Result<base::Json> replay(Supervisor& supervisor, const ActionSubject& subject, const base::Json& request);

base::Result<base::Json> list_dead(Supervisor& supervisor, const ActionSubject& subject, const base::Json& request);
base::Result<base::Json> retry_dead(Supervisor& supervisor, const ActionSubject& subject, const base::Json& request);
base::Result<base::Json> drop_dead(Supervisor& supervisor, const ActionSubject& subject, const base::Json& request);

}  // namespace app::hook_actions
