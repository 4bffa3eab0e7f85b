/* Makes fibers look like threads: each has a thread state and an identity, and can wait for a lock.
 */
#define Py_BUILD_CORE
#include "binding.h"

#include "sure_language.h"

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#define LOCK_POLL_MS 1

/* Reused, as those of a server's pool are, so there are only as many as have run at once. */
static struct thread {
    PyThreadState *state;
    struct connection_list connections;
    struct thread *next;
} * spare, *current; /* NULL is the main thread, which imports */

static PyObject *first_context;

struct errand {
    void *(*job)(void *);
    void *argument;
};

/* sqlite3's callbacks find their thread state through this key. */
static void become(struct thread *thread, PyThreadState *state)
{
    current = thread;
    PyThread_tss_set(&_PyRuntime.gilstate.autoTSSkey, state);
}

static struct thread *create_thread(void)
{
    struct thread *thread = current = calloc(1, sizeof *thread);
    if (thread && (thread->state = PyThreadState_New(PyInterpreterState_Main())))
        return thread;
    free(thread);
    return current = NULL;
}

bool threads_start(void)
{
    first_context = PyContext_CopyCurrent();
    spare = create_thread();
    current = NULL;
    return first_context && (spare || PyErr_NoMemory());
}

static void *run_errand(void *argument)
{
    const struct errand *errand = argument;
    struct thread *thread = spare ? spare : create_thread();
    if (!thread)
        return NULL;
    spare = thread->next;
    become(thread, thread->state);
    PyEval_RestoreThread(thread->state);

    void *result = NULL;
    PyObject *context = PyContext_Copy(first_context);
    if (context && PyContext_Enter(context) == 0) {
        result = errand->job(errand->argument);
        PyContext_Exit(context);
    }
    Py_XDECREF(context);
    if (PyErr_Occurred()) {
        start_log_exception();
        sure_language_fail();
    }
    connection_forget_own();

    PyEval_SaveThread();
    thread->next = spare;
    spare = thread;
    return result;
}

void *threads_run(void *(*job)(void *), void *argument)
{
    return stack_run(run_errand, &(struct errand){job, argument});
}

static int wait_without_gil(struct wait *wait)
{
    struct thread *thread = current;
    PyThreadState *state = PyGILState_GetThisThreadState();
    /* A finalizer may not wait: the collector links other objects to its own stack frame. */
    if (state->interp->gc.collecting) {
        sure_free(wait->message);
        return -EDEADLK;
    }
    /* sys._current_frames looks here, and what is on the stack is about to be another's. */
    _PyCFrame *frame = state->cframe;
    state->cframe = &state->root_cframe;
    int result = stack_wait(wait);
    state->cframe = frame;
    become(thread, state);
    return result;
}

int threads_wait(struct wait *wait)
{
    PyThreadState *state = PyEval_SaveThread();
    int result = wait_without_gil(wait);
    PyEval_RestoreThread(state);
    return result;
}

bool threads_in_handler(void)
{
    return current != NULL;
}

struct connection_list *threads_connections(void)
{
    return &current->connections;
}

int threads_sleep(struct wait *wait)
{
    return sure_sleep_ms(wait->number);
}

WRAP(PyThread_get_thread_ident);
unsigned long wrap_PyThread_get_thread_ident(void)
{
    return current ? (unsigned long)current : real_PyThread_get_thread_ident();
}

WRAP(PyThread_start_new_thread);
unsigned long wrap_PyThread_start_new_thread(void (*function)(void *), void *argument)
{
    (void)function, (void)argument;
    return PYTHREAD_INVALID_THREAD_ID;
}

static int lock_error;

/* A lock's holder can only be a request that waits, so let that go on. The GIL is free by now. */
WRAP(PyThread_acquire_lock_timed);
PyLockStatus wrap_PyThread_acquire_lock_timed(PyThread_type_lock lock, PY_TIMEOUT_T microseconds,
                                              int is_interruptible)
{
    for (long waited = 0; !real_PyThread_acquire_lock_timed(lock, 0, 0); waited += LOCK_POLL_MS) {
        if (microseconds >= 0 && waited * 1000 >= microseconds)
            return PY_LOCK_FAILURE;
        int error = wait_without_gil(&(struct wait){threads_sleep, .number = LOCK_POLL_MS});
        if (error && is_interruptible) {
            lock_error = error;
            return PY_LOCK_INTR;
        }
    }
    return PY_LOCK_ACQUIRED;
}

/* What an interrupted wait calls next. So a request does not wait past its deadline. */
WRAP(Py_MakePendingCalls);
int wrap_Py_MakePendingCalls(void)
{
    if (!lock_error)
        return real_Py_MakePendingCalls();
    message_fail(lock_error, "a lock");
    lock_error = 0;
    return -1;
}
