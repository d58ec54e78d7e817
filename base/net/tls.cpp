#include "base/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <utility>

#include "base/files/whole_file.h"
#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace base {
namespace {

using Context = std::shared_ptr<SSL_CTX>;
using enum TlsSettings::ClientCertificates;

constexpr Seconds kReloadInterval{1};

void set_protocol_options(SSL_CTX* context) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // A resumed session would outlast the certificates that it was checked against.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
}

Result<Context> make_context(const TlsSettings& files) {
  ERR_clear_error();
  Context context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  if (!context) return fail("cannot set up TLS: {}", tls_failure());
  SSL_CTX* raw = context.get();
  set_protocol_options(raw);
  SSL_CTX_set_mode(raw, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  // By default OpenSSL would ask for a key's passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(raw, files.cert.c_str()) != 1) {
    return bad_usage("cannot use {} as a certificate: {}", files.cert, tls_failure()).fix("give --tls-cert a PEM file");
  }
  if (SSL_CTX_use_PrivateKey_file(raw, files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(raw) != 1) {
    return bad_usage("cannot use {} as the key of {}: {}", files.key, files.cert, tls_failure())
        .fix("give --tls-key that certificate's key, as a PEM file without a passphrase");
  }
  const std::string& trusted = files.ca.empty() ? files.cert : files.ca;
  if (SSL_CTX_load_verify_file(raw, trusted.c_str()) != 1) {
    return bad_usage("cannot trust the certificates in {}: {}", trusted, tls_failure()).fix("give --tls-ca a PEM file");
  }
  return context;
}

std::string digest_of(const TlsSettings& files) {
  std::string digests;
  for (const std::string* path : {&files.cert, &files.key, &files.ca}) digests += sha256(read_file(*path).value_or(""));
  return digests;
}

int verification_of(const TlsSettings& files) {
  if (files.clients == kIgnored) return SSL_VERIFY_NONE;
  return SSL_VERIFY_PEER | (files.clients == kRequired ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0);
}

}  // namespace

Result<std::shared_ptr<Tls>> Tls::load(TlsSettings files) {
  std::shared_ptr<Tls> tls(new Tls(std::move(files)));
  tls->digest_ = digest_of(tls->files_);
  WT_ASSIGN(tls->context_, make_context(tls->files_));
  return tls;
}

std::shared_ptr<ssl_ctx_st> Tls::current() {
  const std::scoped_lock lock(mutex_);
  if (now() - looked_at_ < kReloadInterval) return context_;
  looked_at_ = now();
  const std::string digest = digest_of(files_);
  if (std::exchange(digest_, digest) == digest) return context_;
  if (const Result<Context> fresh = make_context(files_)) {
    context_ = *fresh;
    log_info("reloaded the TLS certificates");
  } else {
    log_error("keeping the earlier TLS certificates: {}", fresh.error().text());
  }
  return context_;
}

Result<TlsSession> Tls::open(int descriptor) {
  TlsSession session(SSL_new(current().get()), SSL_free);
  if (!session || SSL_set_fd(session.get(), descriptor) != 1) return transient("cannot begin TLS: {}", tls_failure());
  return session;
}

Result<TlsSession> Tls::accept(int descriptor) {
  WT_ASSIGN(TlsSession session, open(descriptor));
  SSL_set_verify(session.get(), verification_of(files_), nullptr);
  SSL_set_accept_state(session.get());
  return session;
}

Result<TlsSession> Tls::connect(int descriptor, const std::string& host) {
  WT_ASSIGN(TlsSession session, open(descriptor));
  SSL_set_verify(session.get(), SSL_VERIFY_PEER, nullptr);
  if (SSL_set1_host(session.get(), host.c_str()) != 1) return fail("no certificate can name '{}'", host);
  // A node's certificate may be for servers only, and a peer that got it would then end the handshake.
  if (files_.clients != kRequired) SSL_certs_clear(session.get());
  SSL_set_connect_state(session.get());
  return session;
}

std::string certified_name(const ssl_st& session) {
  const X509* certificate = SSL_get0_peer_certificate(&session);
  if (certificate == nullptr || SSL_get_verify_result(&session) != X509_V_OK) return {};
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) return {};
  unsigned char* text = nullptr;
  const int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  std::string name(text, text + std::max(size, 0));
  OPENSSL_free(text);
  return name;
}

std::string channel_binding(ssl_st& session) {
  // RFC 9266.
  constexpr std::string_view kLabel = "EXPORTER-Channel-Binding";
  constexpr size_t kBytes = 32;
  unsigned char bytes[kBytes];
  if (SSL_export_keying_material(&session, bytes, kBytes, kLabel.data(), kLabel.size(), nullptr, 0, 0) != 1) {
    return random_hex(kBytes);  // It matches nothing.
  }
  return {std::begin(bytes), std::end(bytes)};
}

std::string tls_failure(const ssl_st* session) {
  const unsigned long code = ERR_peek_error();
  ERR_clear_error();
  if (session != nullptr && SSL_get_verify_result(session) != X509_V_OK) {
    return fmt::format("its certificate is not accepted: {}",
                       X509_verify_cert_error_string(SSL_get_verify_result(session)));
  }
  if (code == 0) return {};
  if (ERR_SYSTEM_ERROR(code)) return errno_text(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason == nullptr ? "an unknown error" : reason;
}

}  // namespace base
