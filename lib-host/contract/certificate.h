/* A chain and its key. The agent checks one with the same code that the gateway loads it with. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

/* 112 bits: RSA keys of 2,048 bits or more, and no signatures by SHA-1. */
#define CERTIFICATE_SECURITY_LEVEL 2

/* From agent to gateway it goes as these three strings in a file, each with its NUL. */
struct certificate_text {
    const char *name;
    const char *chain, *key; /* PEM; both are empty to withdraw it */
};

struct certificate {
    X509 *leaf;
    STACK_OF(X509) * issuers;
    EVP_PKEY *key;
};

/* Returns NULL; or what is wrong and the remedy, with nothing to free. */
const char *certificate_parse(struct certificate *certificate, const struct certificate_text *text);
void certificate_free(struct certificate *certificate);

/* Whether today is within its dates. */
bool certificate_is_current(const struct certificate *certificate);
/* A connection holds one for each kind of key, and this replaces the one of its kind. */
bool certificate_offer(const struct certificate *certificate, SSL *connection);
