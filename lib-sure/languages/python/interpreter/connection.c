/* The base of sure.Connection. */
#include "binding.h"

#include <errno.h>

struct connection {
    PyObject ob_base;
    sure_conn *connection;         /* NULL once it is closed */
    struct connection_list *owner; /* which holds a reference until then */
    LIST_ENTRY(connection) entry;
};

PyTypeObject *connection_class = &connection_type;

PyObject *connection_wrap(sure_conn *connection)
{
    struct connection *self = (struct connection *)connection_class->tp_alloc(connection_class, 0);
    if (!self)
        return NULL;
    self->connection = connection;
    self->owner = threads_connections();
    LIST_INSERT_HEAD(self->owner, self, entry);
    return Py_NewRef(self);
}

static void forget(struct connection *self)
{
    LIST_REMOVE(self, entry);
    self->connection = NULL;
    Py_DECREF(self);
}

void connection_forget_own(void)
{
    while (!LIST_EMPTY(threads_connections()))
        forget(LIST_FIRST(threads_connections()));
}

static sure_conn *peek(PyObject *self)
{
    sure_conn *connection = ((struct connection *)self)->connection;
    if (!connection)
        message_fail(-EPIPE, NULL);
    return connection;
}

static int call_connect(struct wait *wait)
{
    return sure_connect(wait->name, wait->number, &wait->connection);
}

PyObject *connection_connect(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct wait wait = {.call = call_connect};
    if (!PyArg_ParseTuple(arguments, "sO&", &wait.name, module_unsigned, &wait.number))
        return NULL;
    int error = threads_wait(&wait);
    return error ? message_fail(error, wait.name) : connection_wrap(wait.connection);
}

static int call_stream(struct wait *wait)
{
    return sure_stream(wait->message, &wait->connection);
}

PyObject *connection_stream(PyObject *module, PyObject *start)
{
    (void)module;
    struct wait wait = {call_stream, .message = message_take(start)};
    if (!wait.message)
        return NULL;
    int error = threads_wait(&wait);
    return error ? message_fail(error, NULL) : connection_wrap(wait.connection);
}

static int call_send(struct wait *wait)
{
    return sure_send(wait->connection, wait->message);
}

static PyObject *send_message(PyObject *self, PyObject *message)
{
    struct wait wait = {call_send, .connection = peek(self)};
    return wait.connection && (wait.message = message_take(message)) ? module_await(&wait) : NULL;
}

static int call_receive(struct wait *wait)
{
    return sure_receive(wait->connection, &wait->reply);
}

static PyObject *receive_message(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct wait wait = {call_receive, .connection = peek(self)};
    return wait.connection ? module_await(&wait) : NULL;
}

static int call_close(struct wait *wait)
{
    return sure_close(wait->connection);
}

static PyObject *close_connection(PyObject *object, PyObject *unused)
{
    (void)unused;
    struct connection *self = (struct connection *)object;
    struct wait wait = {call_close, .connection = self->connection};
    if (!wait.connection)
        Py_RETURN_NONE;
    if (self->owner != threads_connections())
        return PyErr_Format(PyExc_RuntimeError, "only the request that opened it can close it");
    forget(self);
    return module_await(&wait);
}

PyTypeObject connection_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "_sure.Connection",
    .tp_basicsize = sizeof(struct connection),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_methods =
        (PyMethodDef[]){
            {"_send", send_message, METH_O, NULL},
            {"receive", receive_message, METH_NOARGS, NULL},
            {"close", close_connection, METH_NOARGS, NULL},
            {0},
        },
};
