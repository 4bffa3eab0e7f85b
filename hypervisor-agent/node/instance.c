/* An instance's life, and the agent's end of its line. An instance that talks nonsense is killed.
 */
#include "node/function.h"

#include "host/host.h"
#include "orders.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define MIN_START_TIME (10 * SURE_SECOND)
/* Time for a handler that has been told -ETIMEDOUT to return, so that its neighbours live. */
#define MIN_GRACE (20 * SURE_MS)
#define MAX_GRACE SURE_SECOND
#define GUEST_LAG 256 /* a guest's timer is late by less than one part in this many */

static void send_message(struct instance *instance, enum sure_control_kind kind, const void *body,
                         size_t size)
{
    /* Its links are limited so that all word of them fits. */
    if (!link_tell(&instance->line, kind, body, size, node_clock()))
        instance_kill(instance, "it does not read its line from the agent");
    port_flush(instance->line.port);
}

static void tell(struct member *member, enum sure_control_kind kind,
                 const struct sure_control *control)
{
    struct instance *instance = instance_of(member);
    const struct backend *backend = instance->function->program.backend;
    if (kind == SURE_CONTROL_LINK_UP && backend->meet && instance->vm)
        backend->meet(instance->vm, control->peer_seat);
    send_message(instance, kind, control, sizeof *control);
}

struct instance *instance_of(struct member *member)
{
    return member->tell == tell ? (struct instance *)member : NULL;
}

void instance_kill(struct instance *instance, const char *why)
{
    if (instance->state == INSTANCE_STOPPING)
        return;
    instance->state = INSTANCE_STOPPING;
    instance->why_killed = why;
    ev_timer_stop(EV_DEFAULT, &instance->watchdog);
    if (instance->vm)
        instance->function->program.backend->kill(instance->vm);
}

static void watch_until(struct instance *instance, uint64_t time)
{
    ev_now_update(EV_DEFAULT);
    ev_timer_stop(EV_DEFAULT, &instance->watchdog);
    ev_timer_set(&instance->watchdog, seconds_until(time, node_clock()), 0);
    ev_timer_start(EV_DEFAULT, &instance->watchdog);
}

/* Work that begins after a look cannot be overdue before the next, so no polling is needed. */
static void watch(struct instance *instance)
{
    uint64_t timeout = instance->function->program.spec->timeout, now = node_clock();
    uint64_t allowed = timeout + MIN_GRACE + sure_min(timeout / 8, MAX_GRACE) + timeout / GUEST_LAG;
    uint64_t since =
        atomic_load_explicit(&domain_seat(&instance->member)->busy_since, memory_order_relaxed);
    uint64_t due = (since && since < now ? since : now) + allowed;
    if (due <= now)
        instance_kill(instance, "it ran past its timeout");
    else
        watch_until(instance, due);
}

static void on_watchdog(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct instance *instance = timer->data;
    if (instance->was_ready)
        watch(instance);
    else
        instance_kill(instance, "sure_init did not return in time");
}

static void become_ready(struct instance *instance)
{
    if (instance->state != INSTANCE_STARTING)
        return;
    instance->state = INSTANCE_RUNNING;
    instance->was_ready = true;
    send_message(instance, SURE_CONTROL_GO, NULL, 0);
    watch_until(instance, node_clock() + instance->function->program.spec->timeout);
}

static bool connect_to(struct instance *instance, uint32_t target)
{
    const struct function *function = instance->function;
    uint32_t callee = target & ~SURE_FOLLOW_UP_LINK;
    if (policy_for(function, callee).refusal)
        return false;
    if (domain_is_calling(&instance->member, target))
        return false;
    if (instance->state != INSTANCE_STOPPING)
        function_connect(function->targets[callee], &instance->member, target);
    return true;
}

static bool hear(struct instance *instance, const struct sure_message *message)
{
    union {
        struct sure_control control;
        char text[SURE_MAX_LOG];
    } body;
    if (message->buffer.count || message->body_size > sizeof body)
        return false;
    body.control = (struct sure_control){0};
    memcpy(&body, message->body, message->body_size);

    switch (message->status) {
    case SURE_CONTROL_LOG:
        log_write(&instance->function->log, body.text, message->body_size);
        return true;
    case SURE_CONTROL_READY:
        become_ready(instance);
        return true;
    case SURE_CONTROL_DENIED:
        return policy_explain_denial(instance->function, body.control.target);
    case SURE_CONTROL_CONNECT:
        return connect_to(instance, body.control.target);
    default:
        return function_hear_of_link(&instance->member, message->status, body.control.cell);
    }
}

/* Reads one ring full at most, so a guest that keeps writing cannot keep us here. */
static void poll_line(struct member *member)
{
    struct instance *instance = instance_of(member);
    struct sure_link *line = &instance->line;
    struct sure_message message;
    for (uint64_t end = line->in.position + SURE_RING_SIZE; line->in.position < end;) {
        int found = link_peek(line, &message);
        if (!found)
            break;
        if (found < 0 || !hear(instance, &message)) {
            instance_kill(instance, "its line to the agent is corrupt");
            break;
        }
        link_consume(line);
    }
    port_flush(line->port);
}

static void destroy(struct instance *instance)
{
    domain_leave(&instance->member);
    cpu_share_forget(&instance->cpu_share);
    ev_timer_stop(EV_DEFAULT, &instance->watchdog);
    instance->function->instance = NULL;
    free(instance);
}

static void on_vm_exit(void *owner, int status)
{
    struct instance *instance = owner;
    instance->vm = NULL;
    instance_kill(instance, NULL);
    poll_line(&instance->member);
    log_flush(&instance->function->log);
    epitaph_write(instance, status);
    function_note_end(instance->function, domain_seat(&instance->member)->has_served);
    destroy(instance);
}

static void send_start(struct instance *instance)
{
    const struct function *function = instance->function;
    const struct app *app = function->program.app;
    struct sure_start start = {
        .id = instance->member.id,
        .concurrency = function->program.spec->concurrency,
        .self = function->program.spec - app->functions,
        .target_count = app_target_count(app),
    };
    for (uint32_t target = 0; target < start.target_count; target++)
        start.targets[target] = policy_for(function, target);
    send_message(instance, SURE_CONTROL_START, &start,
                 (char *)&start.targets[start.target_count] - (char *)&start);
}

int instance_start(struct function *function, const struct member *first_caller)
{
    struct instance *instance = host_calloc(1, sizeof *instance);
    struct member *member = &instance->member;
    *member = (struct member){.max_links = CONFIG_SURE_MAX_LINKS, .tell = tell, .poll = poll_line};
    int error = domain_join(function->domain, member);
    if (error) {
        free(instance);
        return error;
    }
    instance->function = function;
    function->instance = instance;
    ev_init(&instance->watchdog, on_watchdog);
    instance->watchdog.data = instance;

    struct sure_control up = {.cell = member->seat, .peer = member->id, .peer_seat = member->seat};
    link_open(&instance->line, &function->domain->port, &up, LINK_CALLER);
    instance->line.out.lap = SURE_RING_SIZE; /* turning round early would leave less room */
    send_start(instance);

    struct vm_plan plan = {&function->program, member, first_caller, false, on_vm_exit, instance};
    error = function->program.backend->start(&plan, &instance->vm);
    if (error) {
        destroy(instance);
        return error;
    }
    cpu_share_enrol(&instance->cpu_share, function->domain->cpu_group, instance->vm->pid);
    uint64_t timeout = function->program.spec->timeout;
    watch_until(instance, node_clock() + (timeout > MIN_START_TIME ? timeout : MIN_START_TIME));
    return 0;
}
