#include "controller/controller.h"

#include <fmt/format.h>

#include "base/assert.h"
#include "base/log.h"
#include "controller/raft_store.h"

namespace controller {

base::Result<std::unique_ptr<Controller>> Controller::open(const ControllerOptions& options, base::Scheduler& scheduler,
                                                           base::KeyValueStore& store) {
  WT_ASSIGN(auto state, load_raft_state(store));
  const std::vector voters{options.self};
  if (!state) {
    state = raft::DurableState{.snapshot = {.voters = voters}};
    WT_TRY(save_raft_write(store, {.snapshot = state->snapshot}));
  }
  if (state->snapshot.voters != voters) {
    return base::fail("the metadata log does not have node {} as its only voter", options.self)
        .fix("start the node that this data folder belongs to");
  }
  auto controller = std::make_unique<Controller>(options, scheduler, store, *std::move(state));
  raft::Raft& raft = controller->raft_;
  for (raft::Effects effects = raft.take_effects(); !effects.empty(); effects = raft.take_effects()) {
    if (!effects.write.empty()) WT_TRY(save_raft_write(store, effects.write));
    raft.persisted();
    WT_TRY(controller->apply(effects));
  }
  return controller;
}

Controller::Controller(const ControllerOptions& options, base::Scheduler& scheduler, base::KeyValueStore& store,
                       raft::DurableState state)
    : options_(options),
      scheduler_(scheduler),
      store_(store),
      random_(options.seed),
      raft_({.self = options.self, .seed = random_()}, std::move(state), scheduler.now()) {}

void Controller::change(Decide decide, Done done) {
  changes_.push_back({std::move(decide), std::move(done)});
  advance();
}

void Controller::advance() {
  if (std::exchange(busy_, true)) return;
  while (true) {
    while (!changes_.empty() && !proposed_) decide_next();
    if (failure_) break;
    raft::Effects effects = raft_.take_effects();
    if (effects.empty()) break;
    if (!effects.write.empty()) return persist(std::move(effects));
    if (auto applied = apply(effects); !applied) fail(applied.error());
  }
  busy_ = false;
}

void Controller::decide_next() {
  if (failure_) return finish_first(refuse(Refusal::Kind::kStorageFailed, "{}", failure_->text()));
  // Only a leader that has applied an entry of its own term knows all that is committed.
  if (raft_.role() != raft::Role::kLeader || applied_.term != raft_.term()) {
    return finish_first(refuse(Refusal::Kind::kNotLeader, "This node is not the active controller."));
  }
  Proposal proposal(metadata_, random_);
  changes_.front().decide(proposal);
  if (proposal.records().empty()) return finish_first({});
  proposed_ = raft_.propose(encode_records(proposal.records()));
}

void Controller::persist(raft::Effects effects) {
  struct Job {
    raft::Effects effects;
    base::Result<> outcome;
  };
  const auto job = std::make_shared<Job>(std::move(effects));
  scheduler_.offload(
      base::Scheduler::Lane::kSync,
      [job, &store = store_] { job->outcome = save_raft_write(store, job->effects.write); },
      [this, job] {
        if (job->outcome) {
          raft_.persisted();
          job->outcome = apply(job->effects);
        }
        if (!job->outcome) fail(job->outcome.error());
        busy_ = false;
        advance();
      });
}

base::Result<> Controller::apply(const raft::Effects& effects) {
  WT_ASSERT(effects.messages.empty());
  if (effects.restore) {
    metadata_ = {};
    WT_TRY(replay(effects.restore->state));
    applied_ = effects.restore->last;
  }
  for (const raft::Entry& entry : effects.committed) {
    if (!entry.command.empty()) WT_TRY(replay(entry.command));
    applied_ = entry.id;
    if (proposed_ == entry.id) finish_first({});
  }
  if (applied_.index - raft_.log().snapshot().last.index >= options_.entries_per_snapshot) {
    raft_.compact(applied_.index, encode_records(metadata_.snapshot()));
  }
  return {};
}

base::Result<> Controller::replay(std::string_view command) {
  WT_ASSIGN(const std::vector<Record> records, decode_records(command));
  for (const Record& record : records) metadata_.replay(record);
  if (observer_) observer_(records);
  return {};
}

void Controller::finish_first(const Decided<>& outcome) {
  const Done done = std::move(changes_.front().done);
  changes_.pop_front();
  proposed_.reset();
  done(outcome);
}

void Controller::fail(base::Error error) {
  if (error.fix.empty()) error.fix = "check the disk's health and free space, then restart the node";
  base::log_error("The metadata log takes no more changes: {}", error.text());
  failure_ = std::move(error);
  proposed_.reset();
  if (on_failure_) on_failure_();
}

}  // namespace controller
