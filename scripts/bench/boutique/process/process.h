/*
 * The baseline: a function as an ordinary process. lib-sure/function keeps the fibers and messages,
 * and this platform gives it a gate that is a plain call into an event loop. It enforces nothing:
 * no isolation, policy, quota or deadline.
 *
 * Standard input is the listening socket. argv has the app, the functions that it calls, and last
 * STORE_TARGET. PROCESS_PORTS has those functions' ports, and PROCESS_STORE the store's path.
 */
#pragma once

#include "../net/connection.h"
#include "abi/gate.h"

/* gate.c */

void gate_cross(struct sure_batch *batch);
/* There is room for one in each run of a watcher. */
void gate_add_event(struct sure_event event, const char *head, size_t head_size, const char *body,
                    size_t body_size);

/* server.c */

void server_start(int listener);
void server_reply(const struct sure_op *op);

/* client.c */

void client_start(const char *ports);
size_t client_target_count(void);
void client_call(const struct sure_op *op);

/* storage.c */

/* NULL for no store. */
void storage_start(const char *path);
/* Queues the call until storage_flush. Returns 0 or -errno. */
int storage_call(const struct sure_op *op);
void storage_flush(void);
/* Adds the event of one call that has ended. False if there is none. */
bool storage_step(void);

/* headers.c */

/* Adds the HTTP headers among the fields of the operation's message. */
void headers_write(struct bytes *out, const struct sure_op *op);
/* A field such as HEAD_PATH. */
const char *headers_find(const struct sure_op *op, const char *name, const char *otherwise);
