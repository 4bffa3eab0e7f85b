/*
 * Times work inside a function, and answers with the microseconds that each operation took.
 *
 *   /gate?ms=T                                bare gate crossings
 *   /touch?pages=N                            first writes to pages
 *   /print?lines=N                            printed lines
 *   /calls?ms=T&to=FUNCTION&size=S&callers=N  calls; send N of these at once, one for each caller
 */
#include "payload.h"
#include "window.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sure.h>
#include <sys/mman.h>

#define PAGE 4096

/* In and out of the runtime with nothing to do. In libsure.a, but no part of the API. */
void sure_gate_cross(void);

static struct window window;
static unsigned long ready, finished;

static unsigned long number(const sure_msg *request, const char *name)
{
    const char *text = sure_query(request, name);
    return text ? strtoul(text, NULL, 10) : 0;
}

static int time_crossings(const sure_msg *request)
{
    window = window_open(number(request, "ms"), 1);
    do
        sure_gate_cross();
    while (window_count(&window));
    return 0;
}

/* They are never given back, so that the next request's are fresh too. */
static int time_touches(const sure_msg *request)
{
    size_t pages = number(request, "pages");
    volatile char *fresh =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED)
        return -errno;
    double start = window_now_us();
    for (size_t page = 0; page < pages; page++)
        fresh[page * PAGE] = 1;
    window.us_each = (window_now_us() - start) / pages;
    return 0;
}

static int time_lines(const sure_msg *request)
{
    unsigned long lines = number(request, "lines");
    double start = window_now_us();
    for (unsigned long line = 0; line < lines; line++)
        printf("this is line %lu of %lu\n", line, lines);
    window.us_each = (window_now_us() - start) / lines;
    return 0;
}

/* The last caller to be ready opens the window. */
static int await_other_callers(unsigned long callers, unsigned ms)
{
    if (++ready == callers)
        window = window_open(ms, callers);
    int error = 0;
    while (ready < callers && !error)
        error = sure_sleep_ms(1);
    return error;
}

/* Each reply is the next request, so the loop allocates nothing. */
static int call_until_closed(const char *callee, sure_msg *message, struct payload *payload)
{
    for (bool more = true; more;) {
        payload_stamp(payload, sure_data(message));
        int error = sure_call(callee, message, &message);
        if (error)
            return error;
        more = window_count(&window);
        if (sure_size(message) != payload->size ||
            !payload_check(payload, sure_data(message), !more))
            return -EBADMSG;
    }
    return 0;
}

static int time_calls(const sure_msg *request)
{
    const char *callee = sure_query(request, "to");
    size_t size = number(request, "size");
    unsigned long callers = number(request, "callers");
    if (!callee || size < 2 * sizeof(uint64_t) || !callers)
        return -EINVAL;

    sure_msg *message = sure_alloc(size);
    if (!message)
        return -ENOMEM;
    bool read_all = strcmp(callee, "reader") == 0;
    struct payload payload = payload_fill(sure_data(message), size, read_all, ready);

    int error = await_other_callers(callers, number(request, "ms"));
    if (!error)
        error = call_until_closed(callee, message, &payload);
    if (++finished == callers)
        ready = finished = 0;
    return error;
}

sure_msg *sure_handle(sure_msg *request)
{
    const char *path = sure_path(request);
    int error = strcmp(path, "/gate") == 0    ? time_crossings(request)
                : strcmp(path, "/touch") == 0 ? time_touches(request)
                : strcmp(path, "/print") == 0 ? time_lines(request)
                                              : time_calls(request);
    if (!error)
        return sure_printf("%.9g\n", window.us_each);
    sure_msg *reply = sure_printf("%s\n", strerror(-error));
    sure_set_status(reply, 500);
    return reply;
}
