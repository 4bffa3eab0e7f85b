/*
 * A body as memoryviews. All views of it, slices and casts too, share one managed buffer, and each
 * asks that before it touches a byte, so releasing it revokes them all. But C code may keep a bare
 * pointer that it took from a view, as re.finditer does. Those are counted here.
 */
#include "binding.h"

struct body {
    PyObject ob_base;
    sure_msg *unviewed; /* until its one view has been made */
    sure_msg *bequeathed;
    size_t pointers;
};

static PyBufferProcs plain_view;

static int export_once(PyObject *self, Py_buffer *buffer, int flags)
{
    sure_msg *message = ((struct body *)self)->unviewed;
    ((struct body *)self)->unviewed = NULL;
    if (message)
        return PyBuffer_FillInfo(buffer, self, sure_data(message), (Py_ssize_t)sure_size(message),
                                 false, flags);
    PyErr_SetString(PyExc_BufferError, "use the message's body");
    return -1;
}

static void destroy(PyObject *self)
{
    sure_free(((struct body *)self)->bequeathed);
    PyObject_Free(self);
}

static PyTypeObject body_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "sure.Body",
    .tp_basicsize = sizeof(struct body),
    .tp_dealloc = destroy,
    .tp_as_buffer = &(PyBufferProcs){export_once, NULL},
};

static struct body *body_of(PyObject *view)
{
    PyObject *source = ((PyMemoryViewObject *)view)->mbuf->master.obj;
    return source && Py_IS_TYPE(source, &body_type) ? (struct body *)source : NULL;
}

static int lend_pointer(PyObject *view, Py_buffer *buffer, int flags)
{
    int error = plain_view.bf_getbuffer(view, buffer, flags);
    if (!error && body_of(view))
        body_of(view)->pointers++;
    return error;
}

static void regain_pointer(PyObject *view, Py_buffer *buffer)
{
    /* The collector may have cleared a view that is part of a cycle. */
    if (((PyMemoryViewObject *)view)->mbuf && body_of(view))
        body_of(view)->pointers--;
    plain_view.bf_releasebuffer(view, buffer);
}

bool body_prepare(void)
{
    plain_view = *PyMemoryView_Type.tp_as_buffer;
    *PyMemoryView_Type.tp_as_buffer = (PyBufferProcs){lend_pointer, regain_pointer};
    return PyType_Ready(&body_type) == 0;
}

PyObject *body_view(sure_msg *message)
{
    struct body *body = (struct body *)PyType_GenericAlloc(&body_type, 0);
    if (!body)
        return NULL;
    body->unviewed = message;
    PyObject *view = PyMemoryView_FromObject(&body->ob_base);
    Py_DECREF(body);
    return view;
}

bool body_revoke(PyObject *view)
{
    if (body_of(view)->pointers)
        return false;
    /* Clearing a managed buffer releases it, however many views it has. */
    PyObject *managed = (PyObject *)((PyMemoryViewObject *)view)->mbuf;
    Py_TYPE(managed)->tp_clear(managed);
    return true;
}

void body_bequeath(PyObject *view, sure_msg *message)
{
    body_of(view)->bequeathed = message;
}
