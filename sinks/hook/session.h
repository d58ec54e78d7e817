#pragma once

#include "sinks/hook/composer.h"
#include "sinks/hook/cooldown.h"
#include "sinks/hook/courier.h"
#include "sinks/hook/feed.h"
#include "sinks/hook/offset_backup.h"
#include "sinks/hook/partner_watch.h"

namespace sinks::hook {

/// One membership of a hook's worker in its group: the loop that takes records from the feed, past the composer and the
/// barriers, to the courier.
class Session final : Feed::Owner {
 public:
  /// Each of these must outlive the session.
  struct Context {
    const HookOptions& options;
    const Target& target;
    Catalog& catalog;
    base::StatusBoard& board;
    Outbox& outbox;  ///< Empty. It remembers how the endpoint has fared.
    UncommittedProgress& uncommitted;
    /// Shows the open gaps, and says whether the sink has to wait for them.
    std::function<bool()> review_gaps;
  };

  Session(Context context, std::unique_ptr<base::kafka::Group> group, std::unique_ptr<base::HttpClient> http,
          std::optional<Cooldown> cooldown, std::stop_token stop);

  /// Works until a stop is requested, the brokers fail it, or it takes a new session to go on. In every case it lets
  /// running requests end, and commits.
  base::Result<> run();

 private:
  base::Result<Standing> acquire(std::span<const base::kafka::TopicPartition> partitions,
                                 const base::kafka::Commits& commits) override;
  base::Result<> release() override;
  base::Result<> prepare_commit() override { return cooldown_ ? cooldown_->flush() : base::Result<>(); }
  [[nodiscard]] const Clearance& clearance(const base::kafka::TopicPartition& partition) const override {
    return barriers_.clearance(partition);
  }

  base::Result<> work();
  /// Acts on new tables, schemas and notes. False if the session is to end.
  base::Result<bool> follow_catalog();
  /// Gives how many records it took.
  base::Result<int> read(int most);
  base::Result<> take(const base::kafka::Message& record);
  base::Result<> cool(std::optional<Delivery>& delivery, const Place& place);
  /// Sends what cooldowns have held back until now. It is `idle` if there was nothing to read.
  base::Result<> send_deferred(bool idle);
  base::Result<std::optional<Delivery>> compose_again(const Cooldown::Debt& debt);
  void finished(const Delivery& delivery, bool accepted);
  void committed(const base::kafka::Commits& commits, bool last) override;
  void collect_barriers();
  void report(base::Instant now);
  [[nodiscard]] std::optional<base::Error> delivery_trouble(base::Instant now) const;

  Context context_;
  std::stop_token stop_;
  Composer composer_;
  std::optional<Cooldown> cooldown_;
  OffsetBackup backup_;
  Barriers barriers_;
  Courier courier_;
  Feed feed_;
  PartnerWatch partners_;
  const int64_t bookmark_;
  uint64_t revision_ = 0;
  int64_t control_end_ = -1;
  size_t subscribed_topics_ = 0;
  std::optional<base::Error> outgrown_;
  const bool follows_failure_;
  std::optional<base::Instant> ready_since_;
  std::optional<base::Instant> shown_attempt_;
};

}  // namespace sinks::hook
