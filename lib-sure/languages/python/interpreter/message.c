/* The base of sure.Message. Python's references decide how long a message lives, not its handler.
 */
#include "binding.h"

#include <errno.h>

PyTypeObject *message_class = &message_type;

PyObject *message_fail(int error, const char *subject)
{
    errno = -error;
    return PyErr_SetFromErrnoWithFilename(PyExc_OSError, subject);
}

static sure_msg *fail_to_allocate(void)
{
    if (threads_in_handler())
        PyErr_SetString(PyExc_MemoryError, "a message is over 256 MiB, or over the quota");
    else
        PyErr_SetString(PyExc_RuntimeError, "only a handler can make a message or a call");
    return NULL;
}

static PyObject *wrap_as(PyTypeObject *type, sure_msg *message)
{
    struct message *self = message ? (struct message *)type->tp_alloc(type, 0) : NULL;
    if (!self) {
        sure_free(message);
        return NULL;
    }
    inner_keep(message);
    self->message = message;
    return &self->ob_base;
}

PyObject *message_wrap(sure_msg *message)
{
    return wrap_as(message_class, message);
}

sure_msg *message_peek(PyObject *object)
{
    if (!PyObject_TypeCheck(object, &message_type))
        PyErr_Format(PyExc_TypeError, "expected a message, not %s", Py_TYPE(object)->tp_name);
    else if (!((struct message *)object)->message)
        PyErr_SetString(PyExc_ValueError,
                        "this message has been given away, or its request has ended");
    else
        return ((struct message *)object)->message;
    return NULL;
}

/* Returns the message, or NULL if its views have inherited it. */
static sure_msg *let_go(struct message *self, bool revokes)
{
    sure_msg *message = self->message;
    self->message = NULL;
    if (self->view && !(revokes && body_revoke(self->view))) {
        body_bequeath(self->view, message);
        message = NULL;
    }
    Py_CLEAR(self->view);
    return message;
}

sure_msg *message_take(PyObject *object)
{
    sure_msg *message = message_peek(object);
    if (!message)
        return NULL;
    if (!threads_in_handler())
        return fail_to_allocate();
    if (let_go((struct message *)object, true))
        return message;
    /* Whatever holds a pointer into the body keeps that alive, so a copy has to go. */
    sure_msg *copy = sure_clone(message);
    return copy ? copy : fail_to_allocate();
}

void message_close(PyObject *object)
{
    sure_free(let_go((struct message *)object, true));
}

static void destroy(PyObject *self)
{
    sure_free(let_go((struct message *)self, false));
    Py_TYPE(self)->tp_free(self);
}

static sure_msg *allocate(const void *data, size_t size)
{
    sure_msg *message = sure_alloc(size);
    if (message && data)
        memcpy(sure_data(message), data, size);
    return message ? message : fail_to_allocate();
}

static sure_msg *from_body(PyObject *body)
{
    if (PyLong_CheckExact(body)) {
        size_t size = PyLong_AsSize_t(body);
        return PyErr_Occurred() ? NULL : allocate(NULL, size);
    }
    Py_buffer buffer;
    if (!PyArg_Parse(body, "s*", &buffer))
        return NULL;
    sure_msg *message = allocate(buffer.buf, buffer.len);
    PyBuffer_Release(&buffer);
    return message;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    return wrap_as(type, PyTuple_GET_SIZE(arguments) ? from_body(PyTuple_GET_ITEM(arguments, 0))
                                                     : allocate(NULL, 0));
}

static PyObject *copy(PyObject *self, PyObject *unused)
{
    (void)unused;
    sure_msg *message = message_peek(self), *clone = sure_clone(message);
    return message ? message_wrap(clone ? clone : fail_to_allocate()) : NULL;
}

static PyObject *get_body(PyObject *object, void *unused)
{
    (void)unused;
    struct message *self = (struct message *)object;
    if (!message_peek(object) || (!self->view && !(self->view = body_view(self->message))))
        return NULL;
    return PyMemoryView_FromObject(self->view);
}

static PyObject *get_text(PyObject *self, void *unused)
{
    (void)unused;
    sure_msg *message = message_peek(self);
    return message ? PyUnicode_DecodeUTF8(sure_data(message), (Py_ssize_t)sure_size(message), NULL)
                   : NULL;
}

static PyObject *get_status(PyObject *self, void *unused)
{
    (void)unused;
    sure_msg *message = message_peek(self);
    return message ? PyLong_FromLong(sure_status(message)) : NULL;
}

/* Fails for the result of a sure_set_ call. */
static int check_set(int error, const char *what, PyObject *value)
{
    if (error == -EINVAL)
        PyErr_Format(PyExc_ValueError, "not a valid %s: %R", what, value);
    else if (error)
        message_fail(error, what);
    return error ? -1 : 0;
}

static int set_status(PyObject *self, PyObject *value, void *unused)
{
    (void)unused;
    int status;
    if (!PyArg_Parse(value, "i", &status) || !message_peek(self))
        return -1;
    return check_set(sure_set_status(message_peek(self), status), "status", value);
}

/* A client may send any bytes. */
static PyObject *text_or(const char *text, PyObject *otherwise)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(otherwise);
}

struct field {
    const char *name;
    const char *(*get)(const sure_msg *);
    int (*set)(sure_msg *, const char *);
};

static PyObject *get_field(PyObject *self, void *field)
{
    sure_msg *message = message_peek(self);
    return message ? text_or(((struct field *)field)->get(message), Py_None) : NULL;
}

static int set_field(PyObject *self, PyObject *value, void *closure)
{
    const struct field *field = closure;
    const char *text;
    if (!PyArg_Parse(value, "s", &text) || !message_peek(self))
        return -1;
    return check_set(field->set(message_peek(self), text), field->name, value);
}

/* The collector may run any code, so the message is asked for anew each time. */
static PyObject *get_headers(PyObject *self, void *unused)
{
    (void)unused;
    PyObject *list = PyList_New(0);
    const char *name, *value;
    for (size_t n = 0; list && (name = sure_header_at(message_peek(self), n, &value)); n++) {
        PyObject *pair = Py_BuildValue("NN", text_or(name, Py_None), text_or(value, Py_None));
        if (!pair || PyList_Append(list, pair))
            Py_CLEAR(list);
        Py_XDECREF(pair);
    }
    if (PyErr_Occurred())
        Py_CLEAR(list);
    return list;
}

static PyObject *look_up(PyObject *self, PyObject *arguments,
                         const char *(*find)(const sure_msg *, const char *))
{
    const char *name;
    PyObject *otherwise = Py_None;
    if (!PyArg_ParseTuple(arguments, "s|O", &name, &otherwise) || !message_peek(self))
        return NULL;
    return text_or(find(message_peek(self), name), otherwise);
}

static PyObject *put(PyObject *self, PyObject *arguments,
                     int (*set)(sure_msg *, const char *, const char *))
{
    const char *name, *value;
    if (!PyArg_ParseTuple(arguments, "ss", &name, &value) || !message_peek(self) ||
        check_set(set(message_peek(self), name, value), "name and value", arguments))
        return NULL;
    Py_RETURN_NONE;
}

#define METHOD(name, through)                                  \
    static PyObject *name(PyObject *self, PyObject *arguments) \
    {                                                          \
        return through(self, arguments, sure_##name);          \
    }
METHOD(query, look_up)
METHOD(form, look_up)
METHOD(header, look_up)
METHOD(set_query, put)
METHOD(set_header, put)
METHOD(add_header, put)

/* WSGI spells a header's bytes in Latin-1. */
static int add_wsgi_header(sure_msg *message, PyObject *pair)
{
    /* Any other sequence could run code that gives the message away. */
    PyObject *name, *value,
        *plain = PyTuple_CheckExact(pair) || PyList_CheckExact(pair) ? pair : Py_None;
    if (!PyArg_Parse(plain, "(UU);a header is a pair of strings", &name, &value))
        return -1;
    bool is_bytes = PyUnicode_KIND(name) == 1 && PyUnicode_KIND(value) == 1 &&
                    strlen(PyUnicode_DATA(name)) == (size_t)PyUnicode_GET_LENGTH(name) &&
                    strlen(PyUnicode_DATA(value)) == (size_t)PyUnicode_GET_LENGTH(value);
    return check_set(
        is_bytes ? sure_add_header(message, PyUnicode_DATA(name), PyUnicode_DATA(value)) : -EINVAL,
        "header", pair);
}

static PyObject *add_wsgi_headers(PyObject *self, PyObject *headers)
{
    if (!PyList_Check(headers))
        return PyErr_Format(PyExc_TypeError, "the headers must be a list");
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(headers); i++)
        if (!message_peek(self) || add_wsgi_header(message_peek(self), PyList_GET_ITEM(headers, i)))
            return NULL;
    Py_RETURN_NONE;
}

PyTypeObject message_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "_sure.Message",
    .tp_basicsize = sizeof(struct message),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = create,
    .tp_dealloc = destroy,
    .tp_methods =
        (PyMethodDef[]){
            {"query", query, METH_VARARGS, NULL},
            {"form", form, METH_VARARGS, NULL},
            {"header", header, METH_VARARGS, NULL},
            {"set_query", set_query, METH_VARARGS, NULL},
            {"set_header", set_header, METH_VARARGS, NULL},
            {"add_header", add_header, METH_VARARGS, NULL},
            {"copy", copy, METH_NOARGS, NULL},
            {"_add_wsgi_headers", add_wsgi_headers, METH_O, NULL},
            {0},
        },
    .tp_getset =
        (PyGetSetDef[]){
            {"body", get_body, NULL, NULL, NULL},
            {"text", get_text, NULL, NULL, NULL},
            {"headers", get_headers, NULL, NULL, NULL},
            {"status", get_status, set_status, NULL, NULL},
            {"method", get_field, set_field, NULL,
             &(struct field){"method", sure_method, sure_set_method}},
            {"path", get_field, set_field, NULL, &(struct field){"path", sure_path, sure_set_path}},
            {"client", get_field, NULL, NULL, &(struct field){.get = sure_client}},
            {"topic", get_field, NULL, NULL, &(struct field){.get = sure_topic}},
            {0},
        },
};
