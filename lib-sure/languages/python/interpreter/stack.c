/*
 * CPython counts calls instead of measuring its stack, and assumes some MiB of it, which is far
 * more than a fiber has. So all Python code runs on one large stack. A request that waits copies
 * its part away, which is small, because one Python function calls another without the C stack.
 */
#include "binding.h"

#include <errno.h>

#define STACK_SIZE (4 << 20)
/* For C code that recurses by itself, as the parser does. */
#define RESERVE (1 << 20)

/* From function/switch.S. */
void fiber_switch(void **save, void *resume);
void *fiber_prepare(void *stack_top, void (*entry)(void));

/* The link puts this section far from the others, so that an overflow faults. */
__asm__(".section .python_stack, \"aw\", @nobits\n"
        ".balign 4096\n"
        "python_stack: .skip " Py_STRINGIFY(STACK_SIZE) "\n"
                                                        ".previous");
extern char python_stack[STACK_SIZE] __attribute__((visibility("hidden")));

/* On the fiber's own stack. */
static struct run {
    void *(*job)(void *);
    void *value; /* its argument, and then its result */
    void *own_pointer, *python_pointer;
    struct wait wait;
    int result;
    bool has_ended;
} * running;

static void enter(void)
{
    struct run *run = running;
    run->value = run->job(run->value);
    run->has_ended = true;
    fiber_switch(&run->python_pointer, run->own_pointer);
}

static int wait_aside(struct run *run)
{
    size_t size = python_stack + STACK_SIZE - (char *)run->python_pointer;
    void *saved = malloc(size);
    if (!saved) {
        sure_free(run->wait.message);
        return -ENOMEM;
    }
    memcpy(saved, run->python_pointer, size);
    int result = run->wait.call(&run->wait);
    memcpy(run->python_pointer, saved, size);
    free(saved);
    return result;
}

void *stack_run(void *(*job)(void *), void *argument)
{
    struct run run = {job, argument,
                      .python_pointer = fiber_prepare(python_stack + STACK_SIZE, enter)};
    for (;; run.result = wait_aside(&run)) {
        running = &run;
        fiber_switch(&run.own_pointer, run.python_pointer);
        running = NULL;
        if (run.has_ended)
            return run.value;
    }
}

int stack_wait(struct wait *wait)
{
    struct run *run = running;
    run->wait = *wait;
    fiber_switch(&run->python_pointer, run->own_pointer);
    *wait = run->wait;
    return run->result;
}

/* Where C calls Python, these measure, so that a raised recursion limit does no harm either. */

static bool is_too_deep(void)
{
    if ((char *)__builtin_frame_address(0) > python_stack + RESERVE)
        return false;
    PyErr_SetString(PyExc_RecursionError, "maximum recursion depth exceeded: the stack is full");
    return true;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): CPython's own */
PyObject *_PyEval_Vector(PyThreadState *, PyFunctionObject *, PyObject *, PyObject *const *, size_t,
                         PyObject *);

WRAP(_PyEval_Vector);
PyObject *wrap__PyEval_Vector(PyThreadState *state, PyFunctionObject *function, PyObject *locals,
                              PyObject *const *arguments, size_t count, PyObject *names)
{
    return is_too_deep() ? NULL
                         : real__PyEval_Vector(state, function, locals, arguments, count, names);
}

/* A generator's frame must run to be unwound, so it gets the exception thrown in. */
WRAP(_PyEval_EvalFrameDefault);
PyObject *wrap__PyEval_EvalFrameDefault(PyThreadState *state, struct _PyInterpreterFrame *frame,
                                        int throws)
{
    return real__PyEval_EvalFrameDefault(state, frame, throws || is_too_deep());
}
