#include "contract/certificate.h"

#include <openssl/err.h>
#include <string.h>

#define END_LINE "\n-----END "

/* Or OpenSSL would ask the terminal. */
static int refuse_passphrase(char *room, int size, int is_writing, void *was_asked)
{
    (void)room, (void)size, (void)is_writing;
    *(bool *)was_asked = true;
    return -1;
}

/* OpenSSL takes half of a BEGIN line for a comment. */
static bool is_cut_short(const char *pem)
{
    const char *last = NULL;
    for (const char *line = pem; (line = strstr(line, "\n-")); line++)
        last = line;
    return last && strncmp(last, END_LINE, strlen(END_LINE)) != 0;
}

static const char *read_chain(struct certificate *certificate, const char *pem)
{
    bool was_asked = false;
    BIO *input = BIO_new_mem_buf(pem, -1);
    certificate->issuers = sk_X509_new_null();
    for (X509 *one;
         input && (one = PEM_read_bio_X509(input, NULL, refuse_passphrase, &was_asked));) {
        if (!certificate->leaf)
            certificate->leaf = one;
        else if (sk_X509_push(certificate->issuers, one) <= 0)
            X509_free(one);
    }
    BIO_free(input);
    if (ERR_GET_REASON(ERR_peek_error()) != PEM_R_NO_START_LINE || is_cut_short(pem))
        return "it is damaged or cut short; write the whole file again";
    if (!certificate->leaf)
        return "it holds no PEM certificate; convert it, or move it out of the folder";
    return NULL;
}

static const char *read_key(struct certificate *certificate, const char *pem)
{
    bool was_asked = false;
    BIO *input = BIO_new_mem_buf(pem, -1);
    if (input)
        certificate->key = PEM_read_bio_PrivateKey(input, NULL, refuse_passphrase, &was_asked);
    BIO_free(input);
    if (was_asked)
        return "its key has a passphrase; remove that with `openssl pkey`";
    if (!certificate->key && !strstr(pem, "PRIVATE KEY-----"))
        return "it has no PEM private key; put that in NAME.key beside it, or in the same file";
    if (!certificate->key)
        return "its key is damaged or cut short; write the whole file again";
    if (!X509_check_private_key(certificate->leaf, certificate->key))
        return "its key belongs to another certificate; use the right key, and put the server's "
               "own certificate first in the chain";
    return NULL;
}

static const char *try_out(const struct certificate *certificate)
{
    static SSL_CTX *settings;
    if (!settings && (settings = SSL_CTX_new(TLS_server_method())))
        SSL_CTX_set_security_level(settings, CERTIFICATE_SECURITY_LEVEL);
    SSL *trial = SSL_new(settings);
    bool usable = trial && certificate_offer(certificate, trial);
    SSL_free(trial);
    return usable ? NULL
                  : "a key or a signature in it is too weak for TLS; use ECDSA, or RSA of 2,048 "
                    "bits or more, with SHA-256";
}

const char *certificate_parse(struct certificate *certificate, const struct certificate_text *text)
{
    *certificate = (struct certificate){0};
    ERR_clear_error();
    const char *fault = read_chain(certificate, text->chain);
    if (!fault)
        fault = read_key(certificate, text->key);
    if (!fault)
        fault = try_out(certificate);
    if (fault)
        certificate_free(certificate);
    ERR_clear_error();
    return fault;
}

void certificate_free(struct certificate *certificate)
{
    X509_free(certificate->leaf);
    sk_X509_pop_free(certificate->issuers, X509_free);
    EVP_PKEY_free(certificate->key);
    *certificate = (struct certificate){0};
}

bool certificate_is_current(const struct certificate *certificate)
{
    return X509_cmp_timeframe(NULL, X509_get0_notBefore(certificate->leaf),
                              X509_get0_notAfter(certificate->leaf)) == 0;
}

bool certificate_offer(const struct certificate *certificate, SSL *connection)
{
    return SSL_use_cert_and_key(connection, certificate->leaf, certificate->key,
                                certificate->issuers, true) == 1;
}
