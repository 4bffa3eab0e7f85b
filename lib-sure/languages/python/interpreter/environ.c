/* A request's variables as WSGI (PEP 3333) spells them. */
#include "binding.h"

#include "abi/head.h"

#define MAX_KEY 256

#define KEYS(KEY)       \
    KEY(REQUEST_METHOD) \
    KEY(PATH_INFO)      \
    KEY(QUERY_STRING) KEY(REMOTE_ADDR) KEY(CONTENT_LENGTH) KEY(SERVER_NAME) KEY(SERVER_PORT)
#define NUMBERED(name) name,
#define NAMED(name) #name,

enum key { KEYS(NUMBERED) KEY_COUNT };
static PyObject *keys[KEY_COUNT];

bool environ_prepare(void)
{
    static const char *const names[] = {KEYS(NAMED)};
    for (size_t i = 0; i < KEY_COUNT; i++)
        if (!(keys[i] = PyUnicode_InternFromString(names[i])))
            return false;
    return true;
}

static PyObject *latin1(const char *text, size_t size)
{
    return PyUnicode_DecodeLatin1(text, (Py_ssize_t)size, NULL);
}

/* Takes the value's reference. */
static bool put(PyObject *variables, PyObject *key, PyObject *value)
{
    bool ok = value && PyDict_SetItem(variables, key, value) == 0;
    Py_XDECREF(value);
    return ok;
}

static bool put_text(PyObject *variables, enum key key, const char *text)
{
    return !text || put(variables, keys[key], latin1(text, strlen(text)));
}

static bool put_server(PyObject *variables, const char *host)
{
    const char *colon = strrchr(host, ':');
    if (!colon || strchr(colon, ']'))
        return put_text(variables, SERVER_NAME, host);
    return put(variables, keys[SERVER_NAME], latin1(host, colon - host)) &&
           put_text(variables, SERVER_PORT, colon + 1);
}

static bool put_header(PyObject *variables, const struct head_field *field)
{
    /* X_User would pass for the X-User that a proxy in front has checked. */
    if (strchr(field->name, '_') || field->name_size > MAX_KEY)
        return true;
    char spelled[sizeof "HTTP_" + MAX_KEY] = "HTTP_", *name = spelled + strlen("HTTP_");
    for (size_t i = 0; i < field->name_size; i++)
        name[i] = (char)(field->name[i] == '-' ? '_' : Py_TOUPPER(field->name[i]));
    if (!strcmp(name, "CONTENT_LENGTH"))
        return true;
    if (!strcmp(name, "HOST") && !put_server(variables, field->value))
        return false;

    const char *start = strcmp(name, "CONTENT_TYPE") ? spelled : name;
    PyObject *key = latin1(start, strlen(start));
    PyObject *value = key ? latin1(field->value, field->value_size) : NULL;
    PyObject *earlier = value ? PyDict_GetItem(variables, key) : NULL;
    if (earlier)
        Py_SETREF(value, PyUnicode_FromFormat(strcmp(name, "COOKIE") ? "%U, %U" : "%U; %U", earlier,
                                              value));
    bool ok = put(variables, key, value);
    Py_XDECREF(key);
    return ok;
}

static bool fill(PyObject *variables, const sure_msg *request)
{
    bool ok = put_text(variables, REQUEST_METHOD, sure_method(request)) &&
              put_text(variables, PATH_INFO, sure_path(request)) &&
              put_text(variables, REMOTE_ADDR, sure_client(request));
    if (ok && sure_size(request))
        ok = put(variables, keys[CONTENT_LENGTH], PyUnicode_FromFormat("%zu", sure_size(request)));
    struct head_field field;
    for (const char *end, *at = inner_head(request, &end); ok && head_next(&at, end, &field);) {
        if (field.name[0] != ':')
            ok = put_header(variables, &field);
        else if (!strcmp(field.name, HEAD_QUERY))
            ok = put_text(variables, QUERY_STRING, field.value);
    }
    return ok;
}

/* environ(request, defaults) */
PyObject *environ_of(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object, *defaults;
    if (!PyArg_ParseTuple(arguments, "OO", &object, &defaults))
        return NULL;
    PyObject *variables = PyDict_Copy(defaults);
    const sure_msg *request = variables ? message_peek(object) : NULL;
    if (!request || !fill(variables, request))
        Py_CLEAR(variables);
    return variables;
}
