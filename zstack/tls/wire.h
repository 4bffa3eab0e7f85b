/*
 * Records on their way between OpenSSL and a socket. OpenSSL's writes always succeed, so it never
 * asks for the same bytes again; and it hears of no end or error, which are noted here instead.
 */
#pragma once

#include "tcp/socket.h"

#include <openssl/bio.h>
#include <stdbool.h>

#define WIRE_RECORDS 4 /* full ones that go out in one system call */

/* Zeroed is new. */
struct wire {
    struct socket socket; /* first */
    char *unsent;         /* what the socket had no room for */
    size_t unsent_size;
    int error;      /* -errno, once the connection is of no more use */
    bool may_read;  /* allows one read, so that no client can keep OpenSSL busy */
    bool has_ended; /* the peer has sent its last byte */
};

/* For SSL_set_bio. NULL without memory. */
BIO *wire_bio(struct wire *wire);
/* Sends what OpenSSL has written. A thread has one buffer, so this follows every use of a wire. */
void wire_flush(struct wire *wire);
/* Sends more of `unsent`, if there is any. */
void wire_resume(struct wire *wire);
void wire_close(struct wire *wire);
