/*
 * Unary gRPC calls for a program in C, on one completion queue that one thread runs. An address is
 * HOST:PORT or unix:PATH. A failed step or call ends the program.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* One that is sent is copied at once. One that is received lasts for the callback only. */
struct unary_message {
    int status;
    const char *head, *body;
    size_t head_size, body_size;
};

/* `tag` is a request's number, or the cookie of the call that a reply ends. */
typedef void unary_receiver(uint64_t tag, const struct unary_message *message);

void unary_serve(const char *address, unary_receiver *on_request);
void unary_reply(uint64_t request, const struct unary_message *reply);

/* Waits for a connection of its own. Peers are numbered from 0, in the order of these calls. */
void unary_dial(const char *address, unary_receiver *on_reply);
void unary_call(size_t peer, uint64_t cookie, const struct unary_message *request);

/* Runs at most one callback. False if nothing happened in time; -1 is without limit. */
bool unary_step(int timeout_ms);
/* For another thread: ends the current or next wait of unary_step. */
void unary_interrupt(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
