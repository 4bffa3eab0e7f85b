/*
 * The sidecar: an ordered chain of filters that sees every message of a function, inside the gate.
 * A filter runs to completion and may not wait.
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
    struct sure_counters *counters;
};

struct sidecar_passage {
    enum sidecar_point point;
    uint32_t target; /* of a call; as the function named it, so perhaps out of range */
    const struct sure_message *message;
};

struct sidecar_filter {
    /*
     * For a request or a call: 0, or -errno to refuse it. A message that has to wait for room is
     * checked again, so this leaves no trace.
     */
    int (*check)(const struct sidecar *, const struct sidecar_passage *);
    /* Runs once for every message, when its fate is settled: `verdict` is 0 or why it failed. */
    void (*observe)(struct sidecar *, const struct sidecar_passage *, int verdict);
};

extern const struct sidecar_filter sidecar_access, sidecar_counters;

/* The first refusal in the chain, or 0. */
int sidecar_check(const struct sidecar *sidecar, const struct sidecar_passage *passage);
void sidecar_observe(struct sidecar *sidecar, const struct sidecar_passage *passage, int verdict);
