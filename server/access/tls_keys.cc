#include "server/access/tls_keys.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <memory>

#include "common/error.h"
#include "server/os/data_files.h"

namespace torchdog {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// OpenSSL's own callback would ask on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Owned<BIO> ReaderOf(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

std::string OpenSslReason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

}  // namespace

TlsKeys LoadTlsKeys(const std::string& certificate_file, const std::string& key_file) {
  TlsKeys keys{ReadSmallText(certificate_file), ReadSmallText(key_file)};
  const Owned<X509> certificate(
      PEM_read_bio_X509(ReaderOf(keys.certificates).get(), nullptr, NoPassphrase, nullptr),
      X509_free);
  if (!certificate) {
    throw UsageError(fmt::format("{} holds no certificate in PEM form", certificate_file));
  }
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(ReaderOf(keys.key).get(), nullptr, NoPassphrase, nullptr),
      EVP_PKEY_free);
  if (!key) {
    throw UsageError(
        fmt::format("{} holds no private key in PEM form, or it has a passphrase", key_file));
  }
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    throw UsageError(fmt::format("{} is not the key of the first certificate in {}", key_file,
                                 certificate_file));
  }
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0) {
    throw UsageError(fmt::format("the certificate in {} has expired", certificate_file));
  }
  const Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context || SSL_CTX_use_certificate(context.get(), certificate.get()) != 1) {
    throw UsageError(
        fmt::format("cannot use the certificate in {}: {}", certificate_file, OpenSslReason()));
  }
  return keys;
}

}  // namespace torchdog
