/*
 * One hop of a chain. It logs the request's Id, adds its KEY to each byte of the body, and passes
 * that to the first function in Chain, if there is one. The last hop sleeps for Nap milliseconds.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sure.h>
#include <unistd.h>

#define MAX_FIELD 128

static unsigned char key;

int sure_init(void)
{
    const char *text = getenv("KEY");
    key = text ? strtoul(text, NULL, 10) : 0;
    return !key;
}

static sure_msg *failure(const char *why)
{
    sure_msg *reply = sure_printf("%s", why);
    sure_set_status(reply, 500);
    return reply;
}

/* With `fresh`, into a new message, so that kills also find buffers that a function allocated. */
static sure_msg *add_key(sure_msg *request, int fresh)
{
    size_t size = sure_size(request);
    sure_msg *result = fresh ? sure_alloc(size) : request;
    if (!result)
        return NULL;
    const unsigned char *from = sure_data(request);
    unsigned char *to = sure_data(result);
    for (size_t i = 0; i < size; i++)
        to[i] = from[i] + key;
    return result;
}

static void copy_header(char *copy, const sure_msg *message, const char *name)
{
    const char *value = sure_header(message, name);
    snprintf(copy, MAX_FIELD, "%s", value ? value : "");
}

sure_msg *sure_handle(sure_msg *request)
{
    char id[MAX_FIELD], chain[MAX_FIELD], nap[MAX_FIELD];
    copy_header(id, request, "Id");
    copy_header(chain, request, "Chain");
    copy_header(nap, request, "Nap");
    /* Unbuffered: the line is in the pool, where a kill cannot reach it, before any work. */
    dprintf(STDOUT_FILENO, "handles %s\n", id);

    sure_msg *message = add_key(request, strtoul(id, NULL, 10) % 3 == 0);
    if (!message)
        return failure("ENOMEM");
    sure_set_header(message, "Id", id);

    int error = 0;
    char *rest = chain;
    const char *next = strsep(&rest, " ");
    if (*next) {
        sure_set_header(message, "Chain", rest ? rest : "");
        sure_set_header(message, "Nap", nap);
        error = sure_call(next, message, &message);
        copy_header(id, message, "Id");
        sure_set_header(message, "Id", id);
    } else if (*nap) {
        error = sure_sleep_ms(strtoul(nap, NULL, 10));
    }
    return error ? failure(strerrorname_np(-error)) : message;
}
