/*
 * What a SURE function writes and calls. docs/api.md is the reference.
 *
 * An instance has one thread. Its requests share globals, and switch only inside sure_call and
 * sure_sleep_ms.
 */
#ifndef SURE_H
#define SURE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct sure_msg sure_msg;

/* Optional. Runs once before the first request and returns 0 on success. No messages or calls. */
int sure_init(void);
/* Runs once per request, on its own fiber. Gives the result away as the reply; NULL is a 500. */
sure_msg *sure_handle(sure_msg *request);

/* A message with `size` zero bytes, or NULL when over quota. Freed when the handler returns. */
sure_msg *sure_alloc(size_t size);
sure_msg *sure_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
void sure_free(sure_msg *message);
/* The body. It is not a string: no NUL need follow it. */
void *sure_data(sure_msg *message);
size_t sure_size(const sure_msg *message);

/* These strings last while the message is yours; a header that you set, until you set another. */
const char *sure_method(const sure_msg *message);
const char *sure_path(const sure_msg *message); /* whole, decoded, without the query */
const char *sure_query(const sure_msg *message, const char *name);  /* decoded; NULL if absent */
const char *sure_header(const sure_msg *message, const char *name); /* any case; NULL if absent */
int sure_status(const sure_msg *message);
int sure_set_status(sure_msg *message, int status); /* 200 to 599, else -EINVAL */
int sure_set_header(sure_msg *message, const char *name, const char *value); /* CR or LF: -EINVAL */

/* Gives `request` away, even on failure. Returns 0 and sets *reply, or returns -errno. */
int sure_call(const char *function, sure_msg *request, sure_msg **reply);
/* Returns 0, or -ETIMEDOUT as soon as the request's deadline passes. */
int sure_sleep_ms(unsigned ms);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
