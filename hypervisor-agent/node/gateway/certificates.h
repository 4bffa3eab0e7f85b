/*
 * The folder of TLS certificates. The agent reads it and keeps the last good copy of each, so a
 * gateway that restarts while a file is broken still gets that one.
 */
#pragma once

#include <stdbool.h>

/* Takes a file for tls_update_certificate, which the caller closes. */
typedef void certificate_sender(int file);

/* Loads them all. If one is bad, or there is none, says so and returns false. */
bool certificates_load(const char *folder);
/* Sends them all now, and from then on each that changes. Call it for every new gateway. */
void certificates_follow(certificate_sender *sender);
