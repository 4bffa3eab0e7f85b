/* The function that sure.h asks for. Each part hands over to its namesake in sure/_start.py. */
#include "binding.h"

#include <sqlite3.h>

/* From python.mk's frozen.c and built_in.h. */
extern const struct _frozen python_frozen[];
#define MODULE(name) PyObject *PyInit_##name(void);
#include "built_in.h"
#undef MODULE

static struct _inittab built_in[] = {
#define MODULE(name) {#name, PyInit_##name},
#include "built_in.h"
    {"_sure", module_create},
    {0},
};

static PyObject *starter, *handler;

void start_log_exception(void)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback)
        PyException_SetTraceback(value, traceback);
    PyErr_Display(type, value, traceback);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
}

static void start_interpreter(void)
{
    PyPreConfig early;
    PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    PyStatus status = Py_PreInitialize(&early);

    PyImport_FrozenModules = python_frozen;
    PyImport_ExtendInittab(built_in);
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.site_import = config.write_bytecode = 0;
    config.use_hash_seed = 0;
    /* With all of these given, it searches for no installation. */
    config.module_search_paths_set = 1;
    config.home = config.program_name = config.executable = L"/sure";
    if (!PyStatus_Exception(status))
        status = Py_InitializeFromConfig(&config);
    if (PyStatus_Exception(status))
        Py_ExitStatusException(status);
}

/* Leaves the GIL free, and returns NULL after an exception. */
static void *leave_main_thread(void *result)
{
    if (!result)
        start_log_exception();
    PyEval_SaveThread();
    return result;
}

static void *load(void *unused)
{
    (void)unused;
    start_interpreter();
    starter = PyImport_ImportModule("sure._start");
    handler = starter ? PyObject_CallMethod(starter, "load", NULL) : NULL;
    bool ok = handler && threads_start();
    if (ok)
        holes_fill();
    return leave_main_thread(ok ? handler : NULL);
}

int sure_init(void)
{
    return !stack_run(load, NULL);
}

static void *reseed(void *unused)
{
    (void)unused;
    sqlite3_randomness(0, NULL);
    PyEval_RestoreThread(PyGILState_GetThisThreadState());
    return leave_main_thread(PyObject_CallMethod(starter, "reseed", NULL));
}

void sure_reseed(void)
{
    if (!stack_run(reseed, NULL))
        exit(EXIT_FAILURE);
}

static void *handle(void *message)
{
    PyObject *request = message_wrap(message);
    if (!request)
        return NULL;
    PyObject *result = PyObject_CallOneArg(handler, request);
    sure_msg *reply = result && result != Py_None ? message_take(result) : NULL;
    Py_XDECREF(result);
    message_close(request);
    Py_DECREF(request);
    return reply;
}

sure_msg *sure_handle(sure_msg *request)
{
    return threads_run(handle, request);
}

static void *serve(void *connection)
{
    Py_XDECREF(PyObject_CallMethod(starter, "serve", "IN", inner_port(connection),
                                   connection_wrap(connection)));
    return NULL;
}

void start_serving(sure_conn *connection)
{
    threads_run(serve, connection);
}
