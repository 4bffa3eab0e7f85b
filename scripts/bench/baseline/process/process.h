/*
 * The baseline: a function as an ordinary process. lib-sure/function keeps the fibers and messages,
 * and this platform gives it a gate that is a plain call into an event loop. It enforces nothing:
 * no isolation, policy, quota or deadline.
 *
 * argv has the app, the functions that it calls, and last STORE_TARGET. PROCESS_STORE has the
 * store's path, and PROCESS_BROKER an MQTT broker's port, a QoS, and the filters to subscribe to.
 * Each transport says how it finds the other functions.
 */
#pragma once

#include "../net/connection.h"
#include "abi/gate.h"

/* gate.c */

void gate_cross(struct sure_batch *batch);
/* There is room for one in each run of a watcher. A body in `event.buffer` is not copied. */
void gate_add_event(struct sure_event event, const char *head, size_t head_size, const char *body,
                    size_t body_size);

/* transport/: what carries calls between functions. A program is linked with one. */

void transport_start(void);
size_t transport_target_count(void);
void transport_call(const struct sure_op *op);
void transport_reply(const struct sure_op *op);
/* As loop_wait and loop_step, which they include. Either may add one event. */
void transport_wait(int timeout_ms);
bool transport_step(void);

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

/* broker.c */

#define BROKER_TARGET UINT16_MAX
#define BROKER_FIRST_REQUEST (1U << 31) /* the server's requests have lower numbers */

/* NULL for no broker. */
void broker_start(const char *settings);
/* The broker alone subscribes, and to everything. */
void broker_describe_subscribers(char *table);
/* These two wait for broker_flush. */
void broker_publish(const struct sure_op *op);
void broker_reply(const struct sure_op *op);
void broker_flush(void);
/* Adds one event. False if there is none. */
bool broker_step(void);

/* headers.c */

/* Adds the fields of the operation's message, bar those that belong in a request line. */
void headers_write(struct bytes *out, const struct sure_op *op);
/* Makes `head` the fields that headers_write was given. Returns whether they are a follow-up's. */
bool headers_read(struct bytes *head, const struct parsed *message);
/* A field such as HEAD_PATH. */
const char *headers_find(const struct sure_op *op, const char *name, const char *otherwise);
