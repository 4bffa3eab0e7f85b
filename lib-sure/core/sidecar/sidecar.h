/*
 * The sidecar: an ordered chain of filters that sees every message of a function, inside the gate.
 * A filter runs to completion, may not wait, and has no libc but memcpy and memset.
 *
 * A filter NAME is the file NAME.c here, which ends in SIDECAR_FILTER, and `config
 * SURE_FILTER_NAME` in Kconfig, whose order is the chain's.
 */
#pragma once

#include "core/link.h"

enum sidecar_point {
    SIDECAR_REQUEST_IN,
    SIDECAR_REPLY_OUT,
    SIDECAR_CALL_OUT,
    SIDECAR_OUTCOME_IN,
};

struct sidecar {
    const struct sure_start *policy;
    char *pool;
    struct sure_cell *cell;  /* its seat's */
    const char *subscribers; /* its app's table, as in abi/topic.h */
    /* Never waits. False if the agent is behind. */
    bool (*send_entry)(const struct sure_entry *entry);
    uint32_t chosen; /* a bit for each place in the chain whose filter has a setting */
};

struct sidecar_passage {
    enum sidecar_point point;
    bool is_follow_up; /* a later piece of a stream or connection */
    const char *topic; /* of a call that is an event; else NULL */
    const struct sure_message *message;
    uint64_t now; /* node clock */
    /* Of a call and its outcome. */
    uint32_t target; /* out of range only in a call that has failed */
    uint32_t call;   /* once sent: below SURE_MAX_CALLS, and unique among those under way */
    uint64_t began;
};

/* A filter's value in the manifest: one or more texts, none empty, each with its NUL. */
struct sidecar_setting {
    const char *texts;
    size_t size; /* at most SURE_MAX_SETTING */
};

/* Any member may be NULL. `check` and `admit` return 0, or -errno to refuse: as a rule, -EPERM. */
struct sidecar_filter {
    /* With this, it runs only for a function that lists it under `filters`. Before any message. */
    void (*configure)(struct sidecar_setting);
    /* On the host, as the manifest is read: what is wrong and how to mend it, or NULL. */
    const char *(*fault_in)(struct sidecar_setting);

    /*
     * For a request or a call, before it takes a buffer, a link or an instance. It may not read the
     * head or body. A message that has to wait is checked again, so this leaves no trace.
     */
    int (*check)(const struct sidecar *, const struct sidecar_passage *);
    /*
     * Once for each message with a body, even an empty one, as the last step before it passes. This
     * instance owns `head` and `body` now, whatever their size, so they cannot change.
     */
    int (*admit)(struct sidecar *, const struct sidecar_passage *);
    /*
     * Once for every message, when its fate is settled: `verdict` is 0 or why it failed. An outcome
     * of -ERESTART is no ending: that call will pass again.
     */
    void (*observe)(struct sidecar *, const struct sidecar_passage *, int verdict);
};

#define SIDECAR_DECLARE(name)                                                                 \
    extern const struct sidecar_filter sidecar_##name;                                        \
    int sidecar_##name##_check(const struct sidecar *, const struct sidecar_passage *, bool); \
    int sidecar_##name##_admit(struct sidecar *, const struct sidecar_passage *, bool);       \
    void sidecar_##name##_observe(struct sidecar *, const struct sidecar_passage *, int, bool);

/*
 * Defines a filter, from the members of its struct. The chain calls these three by name, because
 * the linker learns a struct's pointers too late to inline them.
 */
#define SIDECAR_FILTER(name, ...)                                                                 \
    SIDECAR_DECLARE(name)                                                                         \
    SIDECAR_INLINE int sidecar_##name##_check(const struct sidecar *s,                            \
                                              const struct sidecar_passage *p, bool chosen)       \
    {                                                                                             \
        static const struct sidecar_filter f = {__VA_ARGS__};                                     \
        return f.check && (chosen || !f.configure) ? f.check(s, p) : 0;                           \
    }                                                                                             \
    SIDECAR_INLINE int sidecar_##name##_admit(struct sidecar *s, const struct sidecar_passage *p, \
                                              bool chosen)                                        \
    {                                                                                             \
        static const struct sidecar_filter f = {__VA_ARGS__};                                     \
        return f.admit && (chosen || !f.configure) ? f.admit(s, p) : 0;                           \
    }                                                                                             \
    SIDECAR_INLINE void sidecar_##name##_observe(                                                 \
        struct sidecar *s, const struct sidecar_passage *p, int verdict, bool chosen)             \
    {                                                                                             \
        static const struct sidecar_filter f = {__VA_ARGS__};                                     \
        if (f.observe && (chosen || !f.configure))                                                \
            f.observe(s, p, verdict);                                                             \
    }                                                                                             \
    const struct sidecar_filter sidecar_##name = {__VA_ARGS__}

/* Each point then keeps only the code that is meant for it. */
#define SIDECAR_INLINE inline __attribute__((always_inline, flatten))

/* NULL past the chain's end. */
const struct sidecar_filter *sidecar_filter_at(uint32_t place, const char **name);
/* False if no filter there takes a setting. */
bool sidecar_configure(struct sidecar *sidecar, uint32_t place, struct sidecar_setting setting);

/* These two return the first refusal in the chain, or 0. */
int sidecar_check(const struct sidecar *sidecar, const struct sidecar_passage *passage);
int sidecar_admit(struct sidecar *sidecar, const struct sidecar_passage *passage);
void sidecar_observe(struct sidecar *sidecar, const struct sidecar_passage *passage, int verdict);

/* For `observe`: whether a call ends here, with its reply or without. */
static inline bool sidecar_ends_call(const struct sidecar *sidecar,
                                     const struct sidecar_passage *passage, int verdict)
{
    if (passage->is_follow_up)
        return false;
    if (passage->point == SIDECAR_CALL_OUT)
        return verdict && passage->target < sidecar->policy->target_count;
    return passage->point == SIDECAR_OUTCOME_IN && verdict != -ERESTART;
}
