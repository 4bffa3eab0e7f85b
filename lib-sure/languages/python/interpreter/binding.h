/*
 * CPython on top of sure.h. To Python each fiber is a thread, which lets go of the GIL only to
 * wait. What needs no C is in ../sure/.
 */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "sure.h"

#include <stdbool.h>
#include <sys/queue.h>

/* python.mk has the linker send the interpreter's calls of `name` to wrap_name. */
#define WRAP(name)                                            \
    extern typeof(name) real_##name __asm__("__real_" #name); \
    extern typeof(name) wrap_##name __asm__("__wrap_" #name)

/* A call of sure.h that waits. It may point to nothing on Python's stack. */
struct wait {
    int (*call)(struct wait *);
    const char *name, *after;
    sure_msg *message, *expected, *reply; /* the first is given away */
    sure_conn *connection;
    sure_task *tasks;
    unsigned number;
};

/* stack.c */

/* Runs a job on the stack that all Python code shares. */
void *stack_run(void *(*job)(void *), void *argument);
/* From such a job, without the GIL. Returns the call's result. */
int stack_wait(struct wait *wait);

/* threads.c */

/* Once the imports are done. */
bool threads_start(void);
/* The same as stack_run, in a thread state of its own and a fresh context. */
void *threads_run(void *(*job)(void *), void *argument);
/* The same as stack_wait, with the GIL. */
int threads_wait(struct wait *wait);
int threads_sleep(struct wait *wait);
bool threads_in_handler(void);
/* Those that the running handler has open. */
LIST_HEAD(connection_list, connection) * threads_connections(void);

/* message.c */

struct message {
    PyObject ob_base;
    sure_msg *message; /* NULL once it has been given away */
    PyObject *view;    /* of the body, if that has been asked for */
};

extern PyTypeObject message_type, *message_class; /* the second is sure.Message */

/* Takes over one that the running fiber owns. It is freed with the object. */
PyObject *message_wrap(sure_msg *message);
/* NULL, with an exception, unless the object is a message that is still here. */
sure_msg *message_peek(PyObject *object);
/* The same, but the caller must give it away. */
sure_msg *message_take(PyObject *object);
/* Frees it now, if it is still here. */
void message_close(PyObject *object);
/* Raises the OSError for -errno, and returns NULL. */
PyObject *message_fail(int error, const char *subject);

/* body.c */

bool body_prepare(void);
/* The view from which all others of this body are made. */
PyObject *body_view(sure_msg *message);
/* Makes them all invalid. False, and nothing done, while C code holds a pointer from one. */
bool body_revoke(PyObject *view);
/* Has the message freed when the last of them has gone. */
void body_bequeath(PyObject *view, sure_msg *message);

/* environ.c */

bool environ_prepare(void);
PyObject *environ_of(PyObject *module, PyObject *arguments);

/* inner.c: the little that sure.h does not offer */

/* Keeps a message past the end of its handler. */
void inner_keep(sure_msg *message);
/* The head that it came with; see abi/head.h. */
const char *inner_head(const sure_msg *message, const char **end);
/* The port that a served connection was made to. */
unsigned inner_port(const sure_conn *connection);

/* module.c and connection.c */

PyObject *module_create(void);
/* Waits, and returns the reply or None; or raises the call's error. */
PyObject *module_await(struct wait *wait);
/* A converter for "O&". */
int module_unsigned(PyObject *object, void *number);
extern PyTypeObject connection_type, *connection_class;
PyObject *connection_wrap(sure_conn *connection);
/* Marks those that the running thread has opened as closed, since its fiber is about to. */
void connection_forget_own(void);
PyObject *connection_connect(PyObject *module, PyObject *arguments);
PyObject *connection_stream(PyObject *module, PyObject *start);

/* holes.c */

void holes_fill(void);

/* start.c */

/* Logs the exception that is set, and clears it. */
void start_log_exception(void);
/* For sure_listen. */
void start_serving(sure_conn *connection);
