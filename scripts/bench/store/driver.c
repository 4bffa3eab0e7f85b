/*
 * Runs one caller of workload.h on the store, and answers with the microseconds for an operation.
 *
 *   /JOB?ms=T&keys=K&size=S&callers=N    send N of these at once
 */
#include "workload.h"

#include <errno.h>
#include <sure.h>

static struct workload load;
static unsigned long ready, finished;

static unsigned long number(const sure_msg *request, const char *name)
{
    const char *text = sure_query(request, name);
    return text ? strtoul(text, NULL, 10) : 0;
}

static sure_msg *new_value(struct stamp stamp)
{
    sure_msg *value = sure_alloc(load.size);
    if (value)
        write_value(sure_data(value), load.size, stamp);
    return value;
}

static bool check_page(const struct caller *caller, sure_msg *page)
{
    size_t count = keys_in_page(caller);
    const char *keys = sure_data(page);
    bool is_right = sure_size(page) == count * KEY_SIZE;
    for (size_t i = 0; is_right && i < count; i++)
        is_right = check_listed(caller, i, keys + i * KEY_SIZE);
    return is_right;
}

/* `held` is the latest message that was read. */
static int take_step(struct caller *caller, sure_msg **held)
{
    if (caller->verb == PUT)
        return sure_store_put(caller->key, new_value(caller->stamp), caller_ttl(caller));
    if (caller->verb == SWAP)
        return sure_store_swap(caller->key, *held, new_value(caller->stamp), 0);
    if (caller->verb == DELETE)
        return sure_store_delete(caller->key);

    sure_free(*held);
    int error = caller->verb == LIST ? sure_store_list(KEY_PREFIX, caller->key, held)
                                     : sure_store_get(caller->key, held);
    if (caller->verb == GET_ABSENT)
        return error == -ENOENT ? 0 : -EBADMSG;
    if (error)
        return error;
    bool is_right = caller->verb == LIST ? check_page(caller, *held)
                                         : check_value(caller, sure_data(*held), sure_size(*held));
    return is_right ? 0 : -EBADMSG;
}

static int run_caller(const sure_msg *request)
{
    if (!ready && !workload_set(&load, sure_path(request) + 1, number(request, "keys"),
                                number(request, "size"), number(request, "callers")))
        return -EINVAL;
    struct caller caller = caller_start(&load, ready);
    if (++ready == load.callers)
        load.window = window_open(number(request, "ms"), load.callers);
    int error = 0;
    while (ready < load.callers && !error)
        error = sure_sleep_ms(1);

    for (sure_msg *held = NULL; !error && caller.verb != STOP; caller_advance(&caller))
        error = take_step(&caller, &held);
    if (++finished == load.callers)
        ready = finished = 0;
    return error;
}

sure_msg *sure_handle(sure_msg *request)
{
    int error = run_caller(request);
    if (!error)
        return sure_printf("%.9g\n", load.window.us_each);
    sure_msg *reply = sure_printf("%s\n", strerror(-error));
    sure_set_status(reply, 500);
    return reply;
}
