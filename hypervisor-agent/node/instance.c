/* An instance's life, and the agent's end of its line. An instance that talks nonsense is killed.
 */
#include "node/function.h"

#include "contract/orders.h"
#include "host/host.h"
#include "node/monitoring/journal.h"
#include "node/sidecar.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define MIN_START_TIME (10 * SURE_SECOND)
/* Time for a handler that has been told -ETIMEDOUT to return, so that its neighbours live. */
#define MIN_GRACE (20 * SURE_MS)
#define MAX_GRACE SURE_SECOND
#define GUEST_LAG 256 /* a guest's timer is late by less than one part in this many */

void instance_send(struct instance *instance, enum sure_control_kind kind, const void *body,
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
    instance_send(instance, kind, control, sizeof *control);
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

void instance_dismiss(struct instance *instance)
{
    instance->was_dismissed |= instance->state != INSTANCE_STOPPING;
    instance_kill(instance, NULL);
}

void instance_drain(struct instance *instance)
{
    if (instance->state != INSTANCE_RUNNING)
        return;
    instance->state = INSTANCE_DRAINING;
    struct cell *link;
    DOMAIN_EACH_LINK (link, &instance->member, LINK_CALLEE)
        domain_drain(link);
    instance_send(instance, SURE_CONTROL_STOP, NULL, 0);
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
    if (due <= now) {
        instance_kill(instance, "it ran past its timeout");
        return;
    }
    watch_until(instance, due);
    /* Wakes one that waits only for follow-ups which have expired meanwhile. */
    if (instance->state == INSTANCE_DRAINING)
        instance_send(instance, SURE_CONTROL_STOP, NULL, 0);
}

/* A large reply dies with its sender until it is taken, which rings no doorbell. */
static void leave_once_replies_are_taken(struct instance *instance)
{
    struct sure_pool its_view = instance->function->domain->port.pool;
    its_view.self = instance->member.id;
    uint64_t now = node_clock(), waited = now - instance->drained_at;
    if (waited < instance->function->program.spec->timeout &&
        pool_count_offers(&its_view, POOL_ANY_LINK))
        watch_until(instance, now + SURE_MS + waited / 8);
    else
        instance_dismiss(instance);
}

static void on_watchdog(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct instance *instance = timer->data;
    if (instance->drained_at)
        leave_once_replies_are_taken(instance);
    else if (instance->was_ready)
        watch(instance);
    else
        instance_kill(instance, "sure_init did not return in time");
}

static void freeze(struct instance *seed)
{
    seed->state = INSTANCE_STOPPING;
    seed->was_dismissed = true;
    ev_timer_stop(EV_DEFAULT, &seed->watchdog);
    const struct backend *backend = seed->function->program.backend;
    (backend->freeze ? backend->freeze : backend->kill)(seed->vm);
    /* The function is in use, so its deploy does not wait for the seed's exit. */
    if (seed->function->keeps_trial) {
        seed->function->has_snapshot = true;
        seed->is_trial = false;
        trial_end(seed->function, true);
    }
}

static void become_ready(struct instance *instance)
{
    if (instance->state != INSTANCE_STARTING)
        return;
    instance->was_ready = true;
    if (instance->is_seed) {
        freeze(instance);
        return;
    }
    instance->state = INSTANCE_RUNNING;
    watch_until(instance, node_clock() + instance->function->program.spec->timeout);
    instance_send(instance, SURE_CONTROL_GO, NULL, 0);
    function_note_ready(instance);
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
        console_hear(instance, body.text, message->body_size);
        return true;
    case SURE_CONTROL_ENTRY:
        return journal_hear(instance, &body, message->body_size);
    case SURE_CONTROL_READY:
        become_ready(instance);
        return true;
    case SURE_CONTROL_DENIED:
        return policy_explain_denial(instance->function, body.control.target);
    case SURE_CONTROL_CONNECT:
        return instance->state == INSTANCE_STOPPING ||
               linking_connect(&instance->member, &body.control);
    case SURE_CONTROL_DRAINED:
        if (instance->state != INSTANCE_DRAINING)
            return instance->state == INSTANCE_STOPPING;
        instance->drained_at = instance->drained_at ?: node_clock();
        leave_once_replies_are_taken(instance);
        return true;
    default:
        return linking_hear(&instance->member, message->status, body.control.cell);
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
    console_poll(instance);
}

/* A seed is short-lived, and a deploy must be able to go ahead in a domain that is full. */
static void charge_domain(const struct instance *instance, int sign)
{
    struct allotment *used = &instance->function->domain->used;
    if (instance->is_seed)
        return;
    used->instances += sign;
    used->memory += sign * instance->function->program.spec->memory;
}

static void destroy(struct instance *instance)
{
    domain_leave(&instance->member);
    charge_domain(instance, -1);
    cpu_share_forget(&instance->cpu_share);
    ev_timer_stop(EV_DEFAULT, &instance->watchdog);
    ev_timer_stop(EV_DEFAULT, &instance->news_retry);
    ev_timer_stop(EV_DEFAULT, &instance->console.watch);
    TAILQ_REMOVE(&instance->function->instances, instance, sibling);
    free(instance);
}

static void on_vm_exit(void *owner, int status)
{
    struct instance *instance = owner;
    instance->vm = NULL;
    instance_kill(instance, NULL);
    poll_line(&instance->member);
    log_flush(&instance->output);
    if (!instance->was_dismissed)
        epitaph_write(instance, status);
    accounts_note_end(instance);
    function_note_end(instance);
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
        .random = sidecar_random(),
    };
    for (uint32_t target = 0; target < start.target_count; target++)
        start.targets[target] = policy_for(function, target);
    instance_send(instance, SURE_CONTROL_START, &start,
                  (char *)&start.targets[start.target_count] - (char *)&start);
}

int instance_start(struct function *function, const struct member *first_caller, bool is_trial)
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
    log_stream_open(&instance->output, &function->log);
    instance->since = node_clock();
    instance->is_trial = is_trial;
    instance->is_seed =
        instance->is_trial && (function->program.backend->freeze || !function->keeps_trial);
    TAILQ_INSERT_TAIL(&function->instances, instance, sibling);
    charge_domain(instance, 1);
    ev_init(&instance->watchdog, on_watchdog);
    instance->watchdog.data = instance;

    struct sure_control up = {.cell = member->seat, .peer = member->id, .peer_seat = member->seat};
    link_open(&instance->line, &function->domain->port, &up, LINK_CALLER);
    instance->line.out.lap = SURE_RING_SIZE; /* turning round early would leave less room */
    send_start(instance);
    sidecar_start(instance);
    policy_send_subscribers(instance);
    meter_advise(instance);

    uint32_t caller_seat = first_caller ? first_caller->seat : SURE_AGENT_SEAT;
    struct vm_plan plan = {&function->program, member,     caller_seat,
                           instance->is_seed,  on_vm_exit, instance};
    error = function->program.backend->start(&plan, &instance->vm);
    if (error) {
        destroy(instance);
        return error;
    }
    if (instance->state == INSTANCE_STOPPING) /* a sibling has spoilt its line already */
        function->program.backend->kill(instance->vm);
    cpu_share_enrol(&instance->cpu_share, function->domain->cpu_group, instance->vm->pid);
    uint64_t timeout = function->program.spec->timeout;
    watch_until(instance, node_clock() + (timeout > MIN_START_TIME ? timeout : MIN_START_TIME));
    return 0;
}
