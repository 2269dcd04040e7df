/* Sets up TLS with OpenSSL, including the check of the server's name. */
#include "redis/tls.h"

#include <sysexits.h>

#include "view/terminal.h"

#if __has_include(<hiredis/hiredis_ssl.h>)

#include <hiredis/hiredis_ssl.h>
#include <openssl/ssl.h>

/* hiredis's own context would accept a certificate for any name. */
static SSL_CTX *trust;

void tls_require(const Server *server) {
    trust = SSL_CTX_new(TLS_client_method());
    if (!trust || !(server->ca_file ? SSL_CTX_load_verify_locations(trust, server->ca_file, nullptr)
                                    : SSL_CTX_set_default_verify_paths(trust)))
        die(EX_NOINPUT, "cannot read the certificates in %s",
            server->ca_file ? server->ca_file : "the system");
    if (server->cert_file && !SSL_CTX_use_certificate_chain_file(trust, server->cert_file))
        die(EX_NOINPUT, "cannot read a PEM certificate in %s", server->cert_file);
    if (server->cert_file && !(SSL_CTX_use_PrivateKey_file(trust, server->key_file, SSL_FILETYPE_PEM) &&
                               SSL_CTX_check_private_key(trust)))
        die(EX_NOINPUT, "cannot read that certificate's private key in %s; see --key-file", server->key_file);
    SSL_CTX_set_verify(trust, SSL_VERIFY_PEER, nullptr);
}

void tls_begin(redisContext *context, const Server *server) {
    SSL *session = SSL_new(trust);

    if (!session || !SSL_set1_host(session, server->host) || !SSL_set_tlsext_host_name(session, server->host))
        die(EX_USAGE, "cannot ask for a certificate for %s", server->host);
    if (redisInitiateSSL(context, session) != REDIS_OK)
        SSL_free(session);
}

#else

void tls_require(const Server *server) {
    die(EX_USAGE,
        "%s needs TLS, and this wpd-redis was built with a hiredis that has none; use a tunnel, or build it "
        "with hiredis 1.0 or later",
        server->url);
}

void tls_begin(redisContext *, const Server *server) {
    tls_require(server);
}

#endif
