#include "broker/fetch/session_cache.h"

namespace broker {

std::shared_ptr<FetchSession> FetchSessionCache::open(const std::string& user, const FetchRequest& request,
                                                      base::Instant now) {
  if (!make_room(user, FetchSession::bytes_for(request), now)) return nullptr;
  int32_t id = 0;
  while (id == 0 || sessions_.contains(id)) id = static_cast<int32_t>(random_() & INT32_MAX);
  auto session = std::make_shared<FetchSession>(id, user, request);
  insert(session, now);
  return session;
}

Answer<std::shared_ptr<FetchSession>> FetchSessionCache::resume(const std::string& user, const FetchRequest& request,
                                                                base::Instant now) {
  const auto found = sessions_.find(request.session_id);
  if (found == sessions_.end() || found->second->session->user() != user)
    return reject(ErrorCode::kFetchSessionIdNotFound, "There is no such session.");
  if (request.session_epoch != found->second->session->next_epoch())
    return reject(kInvalidFetchSessionEpoch, "The session is at another epoch.");
  std::shared_ptr<FetchSession> session = extract(user, request.session_id);
  session->advance(request);
  if (session->size() == 0) return nullptr;
  if (!make_room(user, session->bytes(), now))
    return reject(ErrorCode::kFetchSessionIdNotFound, "The session has outgrown the cache.");
  insert(session, now);
  return session;
}

void FetchSessionCache::close(const std::string& user, int32_t id) { extract(user, id); }

void FetchSessionCache::expire(base::Instant now) {
  std::vector<std::shared_ptr<FetchSession>> expired;
  for (const auto& [user, owner] : owners_) {
    for (const Held& held : owner.sessions) {
      if (now - held.used_at < kExpiresAfter) break;
      expired.push_back(held.session);
    }
  }
  for (const auto& session : expired) close(session->user(), session->id());
}

void FetchSessionCache::wake_all() {
  for (const auto& [user, owner] : owners_) {
    for (const Held& held : owner.sessions) held.session->wake_all();
  }
}

void FetchSessionCache::insert(std::shared_ptr<FetchSession> session, base::Instant now) {
  const int32_t id = session->id();
  const size_t bytes = session->bytes();
  Owner& owner = owners_[session->user()];
  sessions_[id] = owner.sessions.insert(owner.sessions.end(), {std::move(session), bytes, now});
  owner.bytes += bytes;
  bytes_ += bytes;
}

std::shared_ptr<FetchSession> FetchSessionCache::extract(const std::string& user, int32_t id) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || found->second->session->user() != user) return nullptr;
  const Held held = *found->second;
  const auto owner = owners_.find(user);
  owner->second.sessions.erase(found->second);
  owner->second.bytes -= held.bytes;
  if (owner->second.sessions.empty()) owners_.erase(owner);
  sessions_.erase(found);
  bytes_ -= held.bytes;
  return held.session;
}

bool FetchSessionCache::make_room(const std::string& user, size_t bytes, base::Instant now) {
  while (bytes_ + bytes > max_bytes_) {
    ++evictions_;
    if (bytes > max_bytes_) return false;
    const auto own = owners_.find(user);
    const size_t wanted = bytes + (own == owners_.end() ? 0 : own->second.bytes);
    const Held* victim = nullptr;
    size_t largest = wanted;
    for (const auto& [name, owner] : owners_) {
      const Held& oldest = owner.sessions.front();
      if (now - oldest.used_at >= kEvictableAfter) {
        victim = &oldest;
        break;
      }
      if (owner.bytes <= largest) continue;
      victim = &oldest;
      largest = owner.bytes;
    }
    if (victim == nullptr) return false;
    const std::shared_ptr<FetchSession> evicted = victim->session;
    close(evicted->user(), evicted->id());
  }
  return true;
}

}  // namespace broker
