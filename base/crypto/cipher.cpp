#include "base/crypto/cipher.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <memory>

#include "base/assert.h"
#include "base/text/encoding.h"

namespace base {
namespace {

constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;

/// Encrypts or decrypts, in place, the text between the nonce and the tag of `frame`. It writes or checks the tag.
bool transform(std::string_view secret, std::string& frame, bool encrypting) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  const std::string key = sha256(secret);
  auto* nonce = reinterpret_cast<unsigned char*>(frame.data());
  unsigned char* text = nonce + kNonceBytes;
  const int size = static_cast<int>(frame.size()) - kNonceBytes - kTagBytes;
  const auto tag = [&](int action) { return EVP_CIPHER_CTX_ctrl(context.get(), action, kTagBytes, text + size) == 1; };
  int written = 0;
  return (!encrypting || RAND_bytes(nonce, kNonceBytes) == 1) &&
         EVP_CipherInit_ex(context.get(), EVP_aes_256_gcm(), nullptr,
                           reinterpret_cast<const unsigned char*>(key.data()), nonce, encrypting ? 1 : 0) == 1 &&
         EVP_CipherUpdate(context.get(), text, &written, text, size) == 1 &&
         (encrypting || tag(EVP_CTRL_GCM_SET_TAG)) && EVP_CipherFinal_ex(context.get(), text + size, &written) == 1 &&
         (!encrypting || tag(EVP_CTRL_GCM_GET_TAG));
}

}  // namespace

std::string encrypt(std::string_view secret, std::string_view plain) {
  std::string frame = std::string(kNonceBytes, '\0').append(plain).append(kTagBytes, '\0');
  WT_ASSERT(transform(secret, frame, true));
  std::string text;
  append_base64(text, frame);
  return text;
}

std::optional<std::string> decrypt(std::string_view secret, std::string_view text) {
  std::string frame;
  if (!append_from_base64(frame, text) || frame.size() < kNonceBytes + kTagBytes || !transform(secret, frame, false)) {
    return std::nullopt;
  }
  return frame.substr(kNonceBytes, frame.size() - kNonceBytes - kTagBytes);
}

}  // namespace base
