/* The module _sure: the calls of sure.h, for messages only. */
#include "binding.h"

#include <errno.h>

int module_unsigned(PyObject *object, void *number)
{
    long value = PyLong_AsLong(object);
    if (!PyErr_Occurred() && (value < 0 || value > UINT_MAX))
        PyErr_Format(PyExc_ValueError, "%ld is out of range", value);
    *(unsigned *)number = value;
    return !PyErr_Occurred();
}

PyObject *module_await(struct wait *wait)
{
    int error = threads_wait(wait);
    if (error)
        return message_fail(error, wait->name);
    return wait->reply ? message_wrap(wait->reply) : Py_NewRef(Py_None);
}

/* Each of these is a function of Python's, and the call of sure.h that it waits for. */
#define WAITING(name, parsing, calling)                          \
    static int call_##name(struct wait *wait)                    \
    {                                                            \
        return calling;                                          \
    }                                                            \
    static PyObject *name(PyObject *module, PyObject *given)     \
    {                                                            \
        (void)module;                                            \
        struct wait *wait = &(struct wait){.call = call_##name}; \
        return (parsing) ? module_await(wait) : NULL;            \
    }
#define PARSE(...) PyArg_ParseTuple(given, __VA_ARGS__)

/* Converters for which None is NULL. Taking must come last, since nothing may fail after it. */

static int peek(PyObject *object, void *message)
{
    return object == Py_None || (*(sure_msg **)message = message_peek(object));
}

static int take(PyObject *object, void *message)
{
    return object == Py_None || (*(sure_msg **)message = message_take(object));
}

WAITING(call, PARSE("sO&", &wait->name, take, &wait->message),
        sure_call(wait->name, wait->message, &wait->reply))
WAITING(publish, PARSE("sO&", &wait->name, take, &wait->message),
        sure_publish(wait->name, wait->message))
WAITING(sleep_ms, PARSE("O&", module_unsigned, &wait->number), threads_sleep(wait))
WAITING(store_get, PARSE("s", &wait->name), sure_store_get(wait->name, &wait->reply))
WAITING(store_delete, PARSE("s", &wait->name), sure_store_delete(wait->name))
WAITING(store_list, PARSE("ss", &wait->name, &wait->after),
        sure_store_list(wait->name, wait->after, &wait->reply))
WAITING(store_put,
        PARSE("sO&O&", &wait->name, module_unsigned, &wait->number, take, &wait->message),
        sure_store_put(wait->name, wait->message, wait->number))
WAITING(store_swap,
        PARSE("sO&O&O&", &wait->name, module_unsigned, &wait->number, peek, &wait->expected, take,
              &wait->message),
        sure_store_swap(wait->name, wait->expected, wait->message, wait->number))

static int call_tasks(struct wait *wait)
{
    sure_call_all(wait->tasks, wait->number);
    return 0;
}

/* A reply, or the number of an error. */
static PyObject *outcomes_of(const sure_task *tasks, size_t count)
{
    PyObject *outcomes = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; outcomes && i < count; i++) {
        PyObject *outcome =
            tasks[i].error ? PyLong_FromLong(-tasks[i].error) : message_wrap(tasks[i].reply);
        PyList_SET_ITEM(outcomes, i, outcome);
        if (!outcome)
            Py_CLEAR(outcomes);
    }
    return outcomes;
}

/* Each argument is a function, a timeout in ms and a message. */
static PyObject *call_all(PyObject *module, PyObject *given)
{
    (void)module;
    size_t count = PyTuple_GET_SIZE(given), taken = 0;
    sure_task *tasks = PyMem_Calloc(count, sizeof *tasks);
    if (!tasks)
        return PyErr_NoMemory();
    while (taken < count &&
           PyArg_Parse(PyTuple_GET_ITEM(given, taken), "(sO&O&)", &tasks[taken].function,
                       module_unsigned, &tasks[taken].timeout_ms, take, &tasks[taken].request))
        taken++;
    struct wait wait = {call_tasks, .tasks = tasks, .number = count};
    PyObject *result = taken == count ? module_await(&wait) : NULL;
    if (result)
        Py_SETREF(result, outcomes_of(tasks, count));
    else
        while (taken)
            sure_free(tasks[--taken].request);
    PyMem_Free(tasks);
    return result;
}

static PyObject *retain(PyObject *module, PyObject *object)
{
    (void)module;
    sure_msg *event = message_peek(object);
    if (!event)
        return NULL;
    int error = sure_set_retained(event);
    return error ? message_fail(error, NULL) : Py_NewRef(Py_None);
}

static PyObject *listen_on(PyObject *module, PyObject *object)
{
    (void)module;
    unsigned port;
    if (!module_unsigned(object, &port))
        return NULL;
    int error = sure_listen(port, start_serving);
    return error ? message_fail(error, NULL) : Py_NewRef(Py_None);
}

/* Names the subclasses of which instances are made. */
static PyObject *use_classes(PyObject *module, PyObject *given)
{
    (void)module;
    if (!PARSE("O!O!", &PyType_Type, &message_class, &PyType_Type, &connection_class))
        return NULL;
    Py_INCREF(given);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"call", call, METH_VARARGS, NULL},
    {"call_all", call_all, METH_VARARGS, NULL},
    {"publish", publish, METH_VARARGS, NULL},
    {"retain", retain, METH_O, NULL},
    {"sleep_ms", sleep_ms, METH_VARARGS, NULL},
    {"store_get", store_get, METH_VARARGS, NULL},
    {"store_delete", store_delete, METH_VARARGS, NULL},
    {"store_list", store_list, METH_VARARGS, NULL},
    {"store_put", store_put, METH_VARARGS, NULL},
    {"store_swap", store_swap, METH_VARARGS, NULL},
    {"listen", listen_on, METH_O, NULL},
    {"connect", connection_connect, METH_VARARGS, NULL},
    {"stream", connection_stream, METH_O, NULL},
    {"environ", environ_of, METH_VARARGS, NULL},
    {"use_classes", use_classes, METH_VARARGS, NULL},
    {0},
};

PyObject *module_create(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_sure", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = body_prepare() && environ_prepare() ? PyModule_Create(&definition) : NULL;
    if (module &&
        (PyModule_AddType(module, &message_type) || PyModule_AddType(module, &connection_type)))
        Py_CLEAR(module);
    return module;
}
