/* The gateway's certificates, and which of them a client gets. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

/* Gives a connection the best for `host`, which may be NULL. False if there are none at all. */
bool keyring_offer(SSL *connection, const char *host);
