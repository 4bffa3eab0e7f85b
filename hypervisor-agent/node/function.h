/* A deployed function, and the instance that runs it. */
#pragma once

#include "node/backend.h"
#include "node/cpu_share.h"
#include "node/domain.h"
#include "node/log.h"

struct function {
    struct program program;
    struct function **targets; /* its app's, shared; NULL for one that is not deployed */
    uint32_t number;           /* among all of the node's */
    struct domain *domain;
    struct log log;
    struct instance *instance; /* NULL while none runs */
    uint32_t failed_starts;    /* instances in a row that ended before their first request */
    uint64_t retry_at;
    struct rate complaining;
};

enum instance_state { INSTANCE_STARTING, INSTANCE_RUNNING, INSTANCE_STOPPING };

struct instance {
    struct member member;
    struct function *function;
    struct sure_link line;
    struct vm *vm;
    struct cpu_share cpu_share;
    enum instance_state state;
    bool was_ready;
    const char *why_killed;
    ev_timer watchdog;
};

/* function.c */

/* What the node's options came to, and its runtime. */
struct loader {
    const struct node_options *options;
    const struct backend *backend;
    bool has_keys;
    struct elf runtime;
};

/* Checks and loads its image, and settles its gate. If that fails, says why on standard error. */
bool function_load(struct function *function, const struct loader *loader);
/*
 * Answers a member's CONNECT, once policy has allowed it. Links it to the function's instance,
 * which it starts if need be; or to the gateway, for another domain's function or a built-in
 * service; or tells it why not.
 */
void function_connect(struct function *function, struct member *caller, uint32_t target);
void function_note_end(struct function *function, bool has_served);
/* Whether it has no instance because they keep failing to start. */
bool function_is_failing(const struct function *function);
/* Acts on a member's CLOSED or BROKEN. False if the message makes no sense. */
bool function_hear_of_link(struct member *member, uint32_t kind, uint32_t cell);

/* policy.c */

/* `name` is APP/FUNCTION. */
bool function_is_named(const struct function *function, const char *name);
struct sure_policy policy_for(const struct function *caller, uint32_t target);
/* Says in its log why it may not call a target. False if that is no target, or is allowed. */
bool policy_explain_denial(struct function *caller, uint32_t target);

/* instance.c */

/* Returns 0 or -errno. */
int instance_start(struct function *function, const struct member *first_caller);
/* It leaves its domain later, when its process has exited. */
void instance_kill(struct instance *instance, const char *why);
/* The instance that a member is, or NULL for the gateway. */
struct instance *instance_of(struct member *member);

/* epitaph.c */

/* Says on standard error why an instance has ended. `status` is as wait() gives it. */
void epitaph_write(const struct instance *instance, int status);
