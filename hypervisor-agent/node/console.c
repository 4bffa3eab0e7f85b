/*
 * The agent's side of abi/console.h. An instance that prints now and then wakes the agent for each
 * line, which keeps the lines of several in order. One that prints all the time is watched instead.
 */
#include "node/function.h"

#include <string.h>

#define WATCH_SECONDS 0.005
#define WAKE_COST (10 * SURE_MS)
#define WAKE_BURST (200 * WAKE_COST)

static struct sure_console *shared_part(const struct instance *instance)
{
    return &((struct sure_cell *)domain_seat(&instance->member))->console;
}

/* Returns whether there was anything. */
static bool drain(struct instance *instance)
{
    static char copy[SURE_CONSOLE_TEXT];
    struct sure_console *shared = shared_part(instance);
    uint64_t consumed = instance->console.consumed, size = shared->written - consumed;
    if (size > sizeof copy)
        instance_kill(instance, "it wrote over its console");
    if (!size || size > sizeof copy)
        return false;
    size_t run = sure_console_run(consumed, size);
    memcpy(copy, shared->text + consumed % SURE_CONSOLE_TEXT, run);
    memcpy(copy + run, shared->text, size - run);
    shared->consumed = instance->console.consumed = consumed + size;
    log_write(&instance->output, copy, size);
    return true;
}

static void on_watch(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct instance *instance = timer->data;
    if (drain(instance))
        return;
    ev_timer_stop(loop, timer);
    console_poll(instance);
}

void console_hear(struct instance *instance, const char *text, size_t size)
{
    struct console *console = &instance->console;
    console->is_open = true;
    if (size)
        log_write(&instance->output, text, size);
    if (!rate_is_exceeded(&console->wakes, WAKE_BURST)) {
        rate_charge(&console->wakes, WAKE_COST);
    } else if (!ev_is_active(&console->watch)) {
        ev_timer_init(&console->watch, on_watch, WATCH_SECONDS, WATCH_SECONDS);
        console->watch.data = instance;
        ev_timer_start(EV_DEFAULT, &console->watch);
    }
}

void console_poll(struct instance *instance)
{
    if (!instance->console.is_open)
        return;
    shared_part(instance)->will_be_read = ev_is_active(&instance->console.watch);
    drain(instance);
}
