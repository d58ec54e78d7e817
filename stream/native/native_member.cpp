#include "stream/native/native_member.h"

#include <atomic>
#include <mutex>

#include "base/assert.h"
#include "stream/native/group_requests.h"
#include "stream/native/membership.h"
#include "stream/native/partition_reader.h"
#include "stream/native/retry.h"

namespace stream::native {
namespace {

constexpr base::Millis kLeaveTimeout{2000};
constexpr base::Seconds kBackgroundCommitTimeout{5};

/// What the loop has to tell the member. Thread-safe.
class MemberInbox {
 public:
  using Item = std::variant<Membership::Event, Answer<>>;

  explicit MemberInbox(std::shared_ptr<ReadySignal> signal) : signal_(std::move(signal)) {}

  void push(Item item) {
    {
      const std::scoped_lock lock(mutex_);
      items_.push_back(std::move(item));
      has_items_ = true;
    }
    signal_->raise();
  }

  std::optional<Item> pop() {
    if (!has_items_) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    Item item = std::move(items_.front());
    items_.pop_front();
    has_items_ = !items_.empty();
    return item;
  }

 private:
  const std::shared_ptr<ReadySignal> signal_;
  std::mutex mutex_;
  std::deque<Item> items_;  ///< Events, and the outcomes of commits.
  std::atomic<bool> has_items_ = false;
};

class NativeMember final : public GroupMember {
 public:
  NativeMember(std::shared_ptr<Engine> engine, GroupOptions options, const std::string& instance)
      : engine_(std::move(engine)),
        options_(std::move(options)),
        reader_(engine_, options_.reading),
        inbox_(std::make_shared<MemberInbox>(reader_.signal())),
        membership_(std::make_shared<Membership>(
            engine_->cluster(),
            Membership::Settings{options_.group, options_.topics, options_.assignor,
                                 instance.empty() ? std::nullopt : std::optional(instance), options_.topics_may_grow},
            [inbox = inbox_](Membership::Event event) { inbox->push(std::move(event)); })) {
    engine_->post([membership = membership_] { membership->start(); });
  }

  ~NativeMember() override {
    std::ignore =
        engine_->await<void>(base::now() + kLeaveTimeout,
                             [membership = std::move(membership_)](const auto& done) { membership->leave(done); });
  }

  base::Result<Message> poll(base::Millis timeout) override {
    bool interrupted = false;
    if (base::Result<Message> message = take(interrupted); !message || *message) return message;
    for (const base::Instant deadline = base::now() + timeout;;) {
      reader_.signal()->clear();
      base::Result<Message> message = take(interrupted);
      if (!message || *message || interrupted || !reader_.signal()->wait_until(deadline)) return message;
    }
  }

  [[nodiscard]] bool joined() const override { return joined_; }

  base::Result<> pause(const TopicPartition& partition) override {
    if (const std::optional<int64_t> offset = reader_.remove(partition)) paused_[partition] = *offset;
    return {};
  }

  base::Result<> resume(const TopicPartition& partition) override {
    if (const auto entry = paused_.extract(partition)) reader_.add({{partition, entry.mapped()}});
    return {};
  }

  base::Result<> commit(const Commits& commits, base::Millis timeout) override {
    if (commits.empty()) return {};
    const base::Instant deadline = base::now() + timeout;
    return commit_result(
        engine_->await<void>(deadline, [membership = membership_, commits, deadline](const auto& done) {
          membership->commit(commits, deadline, done);
        }));
  }

  base::Result<> start_commit(const Commits& commits) override {
    WT_ASSERT(!commit_running_);
    commit_running_ = true;
    engine_->post(
        [membership = membership_, commits, inbox = inbox_, deadline = base::now() + kBackgroundCommitTimeout] {
          membership->commit(commits, deadline, [inbox](const Answer<>& outcome) { inbox->push(outcome); });
        });
    return {};
  }

  [[nodiscard]] bool commit_running() const override { return commit_running_; }

  std::optional<base::Result<>> take_commit_outcome() override { return std::exchange(commit_outcome_, std::nullopt); }

  base::Result<Commits> committed(std::span<const TopicPartition> partitions, base::Millis timeout) override {
    if (partitions.empty()) return Commits();
    return fetch_commits(*engine_, options_.group, partitions, timeout);
  }

 private:
  [[nodiscard]] base::Result<> commit_result(const Answer<>& outcome) const {
    return result_of(outcome, "commit offsets of group " + options_.group);
  }

  /// Events come before records, so that none is given of a partition that is known to be lost.
  base::Result<Message> take(bool& interrupted) {
    while (std::optional<MemberInbox::Item> item = inbox_->pop()) {
      if (const auto* outcome = std::get_if<Answer<>>(&*item)) {
        commit_running_ = false;
        commit_outcome_ = commit_result(*outcome);
      } else if (const base::Result<> handled = handle(std::get<Membership::Event>(*item)); !handled && !error_) {
        error_ = handled.error();
      }
    }
    if (error_) return base::Failure(*error_);
    return reader_.take(interrupted);
  }

  base::Result<> handle(const Membership::Event& event) {
    using Kind = Membership::Event::Kind;
    if (event.kind == Kind::kFailed) return base::Failure(*event.error);
    if (event.kind == Kind::kAssigned) {
      joined_ = true;
      if (event.partitions.empty()) return {};
      WT_ASSIGN(const Offsets starts, options_.assigned(event.partitions));
      reader_.add(starts);
      return {};
    }
    if (event.kind == Kind::kLost || options_.assignor != Assignor::kCooperativeSticky) joined_ = false;
    options_.revoked(event.partitions, event.kind == Kind::kLost);
    for (const TopicPartition& partition : event.partitions) {
      reader_.remove(partition);
      paused_.erase(partition);
    }
    engine_->post([membership = membership_] { membership->revoked(); });
    return {};
  }

  const std::shared_ptr<Engine> engine_;
  const GroupOptions options_;
  PartitionReader reader_;
  const std::shared_ptr<MemberInbox> inbox_;
  std::shared_ptr<Membership> membership_;
  Offsets paused_;
  bool joined_ = false;
  bool commit_running_ = false;
  std::optional<base::Result<>> commit_outcome_;
  std::optional<base::Error> error_;
};

}  // namespace

std::unique_ptr<GroupMember> join_group(std::shared_ptr<Engine> engine, GroupOptions options,
                                        const std::string& instance) {
  return std::make_unique<NativeMember>(std::move(engine), std::move(options), instance);
}

base::Result<Commits> fetch_commits(Engine& engine, const std::string& group,
                                    std::optional<std::span<const TopicPartition>> partitions, base::Millis timeout) {
  broker::OffsetFetchRequest request{group};
  if (partitions) {
    request.topics.emplace();
    for (const TopicPartition& partition : *partitions) {
      partitions_in(*request.topics, partition.topic).push_back(partition.partition);
    }
  }
  const auto reply = ask_coordinator(engine, group, request, own_error, timeout);
  return result_of(reply ? commits_in(*reply) : std::unexpected(reply.error()), "read the offsets of group " + group);
}

}  // namespace stream::native
