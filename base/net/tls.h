#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/clock.h"
#include "base/result.h"

struct ssl_st;
struct ssl_ctx_st;

namespace base {

/// Paths of PEM files.
struct TlsSettings {
  enum class ClientCertificates { kIgnored, kOptional, kRequired };

  std::string cert;
  std::string key;
  /// Who may sign the certificates of others. If empty, the system's authorities, and `cert` itself.
  std::string ca;
  ClientCertificates clients = ClientCertificates::kIgnored;  ///< Any other choice needs `ca`.
};

using TlsSession = std::unique_ptr<ssl_st, void (*)(ssl_st*)>;

/// A node's certificate and those that it trusts. The files are reloaded for new connections at most once a second. If
/// they are invalid, the last valid ones stay in use. Thread-safe.
class Tls {
 public:
  static Result<std::shared_ptr<Tls>> load(TlsSettings files);

  Result<TlsSession> accept(int descriptor);
  /// The server's certificate must name `host`.
  Result<TlsSession> connect(int descriptor, const std::string& host);

  [[nodiscard]] const TlsSettings& files() const { return files_; }

 private:
  explicit Tls(TlsSettings files) : files_(std::move(files)) {}
  std::shared_ptr<ssl_ctx_st> current();
  Result<TlsSession> open(int descriptor);

  const TlsSettings files_;
  std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> context_;
  std::string digest_;  ///< Of the files, when they were last tried.
  Instant looked_at_;
};

/// The common name in the peer's certificate. Empty unless that has been verified, and has just one.
std::string certified_name(const ssl_st& session);
/// Bytes that only the two ends of this session know.
std::string channel_binding(ssl_st& session);
/// Why this thread's last call on the session failed. Empty if the connection has only ended.
std::string tls_failure(const ssl_st* session = nullptr);

}  // namespace base
