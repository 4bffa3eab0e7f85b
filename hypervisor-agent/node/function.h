/* One version of a function, and the instances that run it. */
#pragma once

#include "log/log.h"
#include "node/backend/backend.h"
#include "node/cpu_share.h"
#include "node/domain.h"
#include "node/monitoring/accounts.h"
#include "node/scaling/scaler.h"

/* Whoever has asked for a link and has had no answer. By id, since it may have gone meanwhile. */
struct asker {
    uint32_t seat, id, target;
};

struct function {
    struct program program;
    struct function **targets;   /* its app's, shared; NULL for one that is not deployed */
    struct service *service;     /* NULL until it goes live */
    struct service *own_service; /* in a cluster, one that no other version shares */
    bool is_open;                /* calls may reach it */
    bool is_remote;              /* they should go to other nodes */
    struct domain *domain;
    struct log log;
    struct subject *subject;
    uint32_t rate_word;
    TAILQ_HEAD(instance_list, instance) instances; /* oldest first */
    struct scaler scaler;
    struct asker *askers;
    size_t asker_count;
    uint32_t failed_starts; /* instances in a row that ended before their first request */
    uint64_t retry_at;
    struct rate complaining;
    ev_periodic schedule;

    enum { TRIAL_NONE, TRIAL_QUEUED, TRIAL_RUNNING } trial;
    bool has_snapshot, keeps_trial;
    void (*tried)(struct function *, bool has_initialised); /* or NULL */
    void *owner;
    TAILQ_ENTRY(function) queued;
};

/* What the gateway knows a function by. Versions that it need not tell apart share one. */
struct service {
    uint32_t number;
    struct function *function; /* the newest that has had it; NULL once that has gone */
};

enum instance_state { INSTANCE_STARTING, INSTANCE_RUNNING, INSTANCE_DRAINING, INSTANCE_STOPPING };

struct console {
    bool is_open; /* until then, a look would only give it a page */
    uint64_t consumed;
    struct rate wakes;
    ev_timer watch;
};

struct instance {
    struct member member;
    struct function *function;
    struct sure_link line;
    struct console console;
    struct log_stream output;
    struct vm *vm;
    struct cpu_share cpu_share;
    struct meter meter;
    struct readings readings;
    enum instance_state state;
    bool was_ready, is_trial, is_seed;
    bool was_dismissed; /* it ends because its work is done */
    const char *why_killed;
    uint64_t since;      /* when it started, and then when it became ready */
    uint64_t drained_at; /* 0 until it has said so */
    ev_timer watchdog, news_retry;
    bool has_news[SURE_MAX_TARGETS]; /* that it has yet to be told */
    TAILQ_ENTRY(instance) sibling;
};

/* function.c */

/* Once its program's app and spec, and its domain, are set. */
void function_open(struct function *function);
/* Once it has no instance. */
void function_close(struct function *function);
void function_note_ready(struct instance *instance);
void function_note_end(struct instance *instance);
/* Whether it has no instance because they keep failing to start. */
bool function_is_failing(const struct function *function);
/* Says why something cannot be done for it, but not too often. */
void function_complain(struct function *function, int error);

/* loader.c */

/* What the node's options came to, and its runtime. */
struct loader {
    const struct node_options *options;
    const struct backend *backend;
    bool has_keys;
    struct elf runtime;
};

/* These say why they fail. */
bool loader_read_runtime(struct loader *loader);
/* Checks and loads its image, which the user knows as `origin`, and settles its gate. */
bool loader_load(const struct loader *loader, struct function *function, const char *origin);

/* inherit.c */

/* In place of loader_load and a trial, if `old` would start alike. `old` may be NULL. */
bool inherit_snapshot(struct function *function, const struct function *old);

/* news.c */

/* Gives it a target's policy, and has it forget any refusal. */
void news_tell(struct instance *instance, uint32_t target);

/* linking.c */

/*
 * Answers a member's CONNECT. Links it to instances of the function, now or once there are some; or
 * to the gateway, for another domain's function or a built-in service; or tells it why not.
 * These two return false if the message makes no sense.
 */
bool linking_connect(struct member *caller, const struct sure_control *question);
/* CLOSED or BROKEN. */
bool linking_hear(struct member *member, uint32_t kind, uint32_t cell);
/* Gives an instance that has become ready to its function's callers. */
void linking_introduce(struct instance *instance);
/*
 * Answers the askers: with a link to an instance that they lack, if there is one; else, if they
 * have a link, that it will do until then. The rest get `error`, or with 0 go on waiting.
 */
void linking_answer(struct function *function, int error, uint64_t until);
/* Has its callers in this domain connect afresh, now that it has come here or gone away. */
void linking_move(struct function *function);
/* Has a caller forget its last answer, and ask again if it still wants one. */
void linking_reset(struct member *caller, uint32_t target);

/* trial.c: a function's first run of sure_init, from which its snapshot is taken */

/* Ends in `tried`, soon or once there is a place for it. */
void trial_request(struct function *function);
/* Starts a queued one now, because requests are waiting. */
void trial_hurry(struct function *function);
void trial_cancel(struct function *function);
void trial_end(struct function *function, bool has_initialised);

/* policy.c */

/* `name` is APP/FUNCTION. */
bool function_is_named(const struct function *function, const char *name);
struct sure_policy policy_for(const struct function *caller, uint32_t target);
/* Whether it may have a link for events, though it may not call. */
bool policy_lets_publish(const struct function *caller, uint32_t target);
/* Tells a new instance its app's subscriptions. */
void policy_send_subscribers(struct instance *instance);
/* Says in its log why it may not call a target. False if that is no target. */
bool policy_explain_denial(struct function *caller, uint32_t target);

/* instance.c */

/* Returns 0 or -errno. `first_caller` may be NULL. */
int instance_start(struct function *function, const struct member *first_caller, bool is_trial);
/* On its line. If that is full, the instance is killed. */
void instance_send(struct instance *instance, enum sure_control_kind kind, const void *body,
                   size_t size);
/* Has it finish what it has, and then end. */
void instance_drain(struct instance *instance);
/* It leaves its domain later, when its process has exited. */
void instance_kill(struct instance *instance, const char *why);
/* The same, for one that is no longer wanted. */
void instance_dismiss(struct instance *instance);
/* The instance that a member is, or NULL for the gateway. */
struct instance *instance_of(struct member *member);

/* console.c */

/* SURE_CONTROL_LOG. */
void console_hear(struct instance *instance, const char *text, size_t size);
/* After its line, on which its first text came. */
void console_poll(struct instance *instance);

/* epitaph.c */

/* Says in its log why an instance has ended. `status` is as wait() gives it. */
void epitaph_write(const struct instance *instance, int status);

/* From the node. NULL for a number that no service has had. */
struct service *service_find(uint32_t number);
/* Whether the gateway has a descriptor for this member's doorbell, or has room for one. */
bool gateway_can_ring(const struct member *member);
