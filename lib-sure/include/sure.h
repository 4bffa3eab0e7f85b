/*
 * What a SURE function writes and calls. docs/api.md is the reference.
 *
 * An instance has one thread. Its requests share globals, and switch only inside the calls that
 * wait: those from sure_call down.
 */
#ifndef SURE_H
#define SURE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct sure_msg sure_msg;

/*
 * Optional. Runs before the first request and returns 0 on success. No messages or calls. Many
 * instances may start from the memory that one run has left.
 */
int sure_init(void);
/* Optional. Runs in every instance after that, to make what must differ. No messages or calls. */
void sure_reseed(void);
/* Runs once per request, on its own fiber. Gives the result away as the reply; NULL is a 500. */
sure_msg *sure_handle(sure_msg *request);

/* A message with `size` zero bytes, or NULL when over quota. Freed when the handler returns. */
sure_msg *sure_alloc(size_t size);
sure_msg *sure_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A copy of the body, the status and what was set on it. NULL when over quota. */
sure_msg *sure_clone(const sure_msg *message);
void sure_free(sure_msg *message);
/* The body. It is not a string: no NUL need follow it. */
void *sure_data(sure_msg *message);
size_t sure_size(const sure_msg *message);
/* These may move the body. On -ENOMEM or -EMSGSIZE it is as it was. New bytes are zeros. */
int sure_resize(sure_msg *message, size_t size);
int sure_append(sure_msg *message, const void *data, size_t size);
int sure_appendf(sure_msg *message, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* These strings last while the message is yours; a field that you set, until you set another. */
const char *sure_method(const sure_msg *message);
const char *sure_path(const sure_msg *message); /* whole, decoded, without the query */
const char *sure_query(const sure_msg *message, const char *name);  /* decoded; NULL if absent */
const char *sure_header(const sure_msg *message, const char *name); /* any case; NULL if absent */
/* The nth header's name, in order and with repeats; NULL past the last. */
const char *sure_header_at(const sure_msg *message, size_t n, const char **value);
const char *sure_form(const sure_msg *message,
                      const char *name);          /* from the body, like the query */
const char *sure_client(const sure_msg *message); /* an HTTP client's IP address; else NULL */
int sure_status(const sure_msg *message);
int sure_set_status(sure_msg *message, int status); /* 200 to 599, else -EINVAL */
int sure_set_header(sure_msg *message, const char *name, const char *value); /* CR or LF: -EINVAL */
int sure_add_header(sure_msg *message, const char *name,
                    const char *value); /* as Set-Cookie needs */
int sure_set_method(sure_msg *message, const char *method);
int sure_set_path(sure_msg *message, const char *path); /* as sure_path will give it */
int sure_set_query(sure_msg *message, const char *name, const char *value); /* encodes both */

/* Gives `request` away, even on failure. Returns 0 and sets *reply, or returns -errno. */
int sure_call(const char *function, sure_msg *request, sure_msg **reply);

typedef struct sure_task {
    const char *function;
    sure_msg *request;
    unsigned timeout_ms; /* 0 for none of its own */
    int error;           /* these two are set as by sure_call */
    sure_msg *reply;
} sure_task;

/* Makes the calls at once and waits for all of them. Returns the first error, or 0. */
int sure_call_all(sure_task *tasks, size_t count);

/*
 * Gives `event` away to each function of this app whose `topics` match, and waits until all have
 * handled it. Returns 0 or the first -errno, which is -EIO for a status of 400 or more.
 */
int sure_publish(const char *topic, sure_msg *event);
const char *sure_topic(const sure_msg *message); /* NULL unless it is an event */
int sure_set_retained(sure_msg *event);          /* later subscribers outside get it too */

/* Returns 0, or -ETIMEDOUT as soon as the request's deadline passes. */
int sure_sleep_ms(unsigned ms);

/* A connection carries whole messages, once each and in order. It closes when its fiber ends. */
typedef struct sure_conn sure_conn;

/* In sure_init. `serve` runs on a fiber of its own for each connection to the port. */
int sure_listen(unsigned port, void (*serve)(sure_conn *connection));
int sure_connect(const char *function, unsigned port, sure_conn **connection);
/* Replies now with `start`, and goes on with what is sent. The handler then returns NULL. */
int sure_stream(sure_msg *start, sure_conn **connection);
/* Gives the message away. Waits while the peer is behind; -EPIPE once it has closed. */
int sure_send(sure_conn *connection, sure_msg *message);
/* Returns 0 and sets *message; -EPIPE once the peer has closed and all has been received. */
int sure_receive(sure_conn *connection, sure_msg **message);
int sure_close(sure_conn *connection);

/*
 * The app's durable store, with `store: true`. A write is on disk when it returns. `value` is given
 * away. After `ttl_seconds`, unless that is 0, the key is gone.
 */
int sure_store_get(const char *key, sure_msg **value); /* -ENOENT if absent */
int sure_store_put(const char *key, sure_msg *value, unsigned ttl_seconds);
int sure_store_delete(const char *key);
/* Puts, or with NULL deletes, only if the key holds `expected` (NULL: is absent). Else -EAGAIN. */
int sure_store_swap(const char *key, const sure_msg *expected, sure_msg *value,
                    unsigned ttl_seconds);
/* A page of the keys with a prefix, in order, each with its NUL. Go on with `after` until empty. */
int sure_store_list(const char *prefix, const char *after, sure_msg **keys);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
