#include "controller/controller.h"

#include <fmt/format.h>

#include "base/logging/log.h"
#include "base/text/command_text.h"
#include "controller/raft_store.h"

namespace controller {
namespace {

using enum Refusal::Kind;

/// A node whose disk takes longer than this over one write falls silent, so that another can lead.
constexpr base::Seconds kLongestWrite{10};

base::Result<> check_alone(const raft::Members& members, NodeId self) {
  if (members.size() != 1) return not_alone();
  if (members.front().id == self) return {};
  return base::fail("the metadata log does not have node {} as its only voter", self)
      .fix("start the node that this data folder belongs to");
}

}  // namespace

base::Failure not_alone() {
  return base::fail("the data folder belongs to a node of a cluster")
      .fix("start it with `waltide serve` and its --cluster-listen address, and run pipelines with --brokers");
}

base::Result<std::unique_ptr<Controller>> Controller::open(const ControllerOptions& options, base::Scheduler& scheduler,
                                                           base::KeyValueStore& store) {
  const bool alone = options.address.empty();
  const raft::Members just_this = {{options.self}};
  WT_ASSIGN(auto state, load_raft_state(store));
  WT_ASSIGN(auto disk, load_disk_id(store));
  if (!alone && !disk) {
    std::mt19937_64 random(~options.seed);
    disk = Uuid::random(random);
    WT_TRY(save_disk_id(store, *disk));
  }
  if (!state) {
    state = raft::DurableState{.snapshot = {.members = alone ? just_this : raft::Members()}};
    WT_TRY(save_raft_write(store, {.snapshot = state->snapshot}));
  }
  if (disk && state->snapshot.members == just_this) {
    // Record this node's disk id and address before any other node gets the log, or a wiped disk could pass for the
    // only voter.
    state->snapshot.members = {{options.self, *disk, options.address}};
    WT_TRY(save_raft_write(store, {.snapshot = state->snapshot, .entries = state->entries}));
  }
  auto controller = std::make_unique<Controller>(options, scheduler, store, disk.value_or(Uuid()), *std::move(state));
  raft::Raft& raft = controller->raft_;
  if (alone) WT_TRY(check_alone(raft.members(), options.self));
  for (raft::Effects effects = raft.take_effects(); !effects.empty(); effects = raft.take_effects()) {
    if (!effects.write.empty()) WT_TRY(save_raft_write(store, effects.write));
    raft.persisted();
    effects.messages.clear();  // There is no network yet, and Raft repeats what matters.
    WT_TRY(controller->apply(effects));
  }
  return controller;
}

Controller::Controller(const ControllerOptions& options, base::Scheduler& scheduler, base::KeyValueStore& store,
                       Uuid disk, raft::DurableState state)
    : options_(options),
      scheduler_(scheduler),
      store_(store),
      disk_(disk),
      clock_(scheduler, 2 * kTickInterval),
      random_(options.seed),
      raft_({.self = options.self,
             .disk = disk,
             .heartbeat_interval = base::Millis(90),
             .election_timeout = kElectionTimeout,
             .max_append_bytes = options.max_append_bytes,
             .seed = random_()},
            std::move(state), clock_.now()) {}

void Controller::change(Decide decide, Done done) {
  changes_.push_back({std::move(decide), std::move(done)});
  advance();
}

void Controller::drive(const std::function<void(raft::Raft&, base::Instant)>& input) {
  if (failure_) return;
  input(raft_, now());
  for (raft::Message& message : raft_.take_keepalives()) {
    if (!writing_since_ || now() - *writing_since_ < kLongestWrite) send_(std::move(message));
  }
  advance();
}

bool Controller::active() const {
  return !failure_ && raft_.role() == raft::Role::kLeader && applied_.term == raft_.term();
}

void Controller::advance() {
  if (std::exchange(busy_, true)) return;
  while (true) {
    const bool deposed = proposed_ && (raft_.role() != raft::Role::kLeader || raft_.term() != proposed_->term);
    if (deposed && raft_.commit_index() < proposed_->index) give_up_proposed();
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
  if (failure_) return finish_first(refuse(kStorageFailed, "{}", failure_->text()));
  if (!active() || raft_.is_transferring_leadership())
    return finish_first(refuse(kNotLeader, "This node is not the active controller."));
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
  writing_since_ = now();
  scheduler_.offload(
      base::Scheduler::WorkQueue::kSync,
      [job, &store = store_] { job->outcome = save_raft_write(store, job->effects.write); },
      [this, job] {
        writing_since_.reset();
        if (job->outcome) {
          raft_.persisted();
          job->outcome = apply(job->effects);
        }
        if (!job->outcome) fail(job->outcome.error());
        busy_ = false;
        advance();
      });
}

base::Result<> Controller::apply(raft::Effects& effects) {
  for (raft::Message& message : effects.messages) send_(std::move(message));
  if (effects.restore) {
    metadata_ = Metadata();
    applied_ = effects.restore->last;
    WT_TRY(replay(effects.restore->state));
    if (proposed_) give_up_proposed();
  }
  for (const raft::Entry& entry : effects.committed) {
    applied_ = entry.id;
    WT_TRY(replay(entry.command));
    if (proposed_ == entry.id) finish_first({});
    if (proposed_ && proposed_->index <= entry.id.index) give_up_proposed();
  }
  if (applied_.index - raft_.log().snapshot().last.index >= options_.entries_per_snapshot) {
    raft_.compact(applied_.index, encode_records(metadata_.snapshot()));
  }
  return {};
}

base::Result<> Controller::replay(std::string_view command) {
  std::vector<Record> records;
  if (!command.empty()) {
    WT_ASSIGN(records, decode_records(command));
  }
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

void Controller::give_up_proposed() {
  finish_first(refuse(kUncertain,
                      "The controller lost its majority during the change, which may or may not take effect. Check "
                      "`{}`, and try again.",
                      base::waltide_command("cluster status")));
}

void Controller::fail(base::Error error) {
  if (error.fix.empty()) error.fix = "check the disk's health and free space, then restart the node";
  base::log_error("The metadata log takes no more changes: {}", error.text());
  failure_ = std::move(error);
  proposed_.reset();
  if (on_failure_) on_failure_();
}

}  // namespace controller
