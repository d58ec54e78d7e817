#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "app/access/outbox.h"
#include "app/access/session.h"

namespace app {

inline constexpr const char* kSignOutsTopic = "_waltide.sign-outs";

/// The sessions that were signed out of before they expired. Nodes tell each other through a topic. Thread-safe.
class SignOuts {
 public:
  /// The topic is not read until `is_ready`, since a node that is starting may not know of it yet.
  SignOuts(const stream::Client& client, const std::string& data_dir, std::function<bool()> is_ready);

  /// It counts on this node at once, and on the others once the topic can be written.
  void add(const Session& session);
  [[nodiscard]] bool contains(const Session& session) const;
  /// Whether it has learnt of the sign-outs from before this process started.
  [[nodiscard]] bool is_loaded() const { return is_loaded_; }

 private:
  void remember(std::string_view record);
  std::optional<base::Wait> step(const base::Task::Context& context);
  base::Result<> open_reader(const base::Task::Context& context);
  base::Result<> read_new_records();

  const stream::Client client_;
  const std::function<bool()> is_ready_;
  Outbox outbox_;

  mutable std::mutex mutex_;
  std::map<std::string, int64_t> expiry_by_session_;
  std::atomic<bool> is_loaded_ = false;

  std::unique_ptr<stream::Reader> reader_;  ///< The task's own.
  base::Task task_;
};

}  // namespace app
