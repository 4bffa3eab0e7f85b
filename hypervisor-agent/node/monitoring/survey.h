/* The numbers of all deployed functions at one moment, as a copy that any thread may read. */
#pragma once

#include "node/function.h"

#include <stdio.h>
#include <sys/types.h>

struct survey_caller {
    const struct subject *subject; /* NULL for HTTP clients */
    uint64_t counts[SURE_TALLY_COUNTS];
};

struct survey_function {
    const struct subject *subject;
    uint64_t version, starts, crashes, unsent, queue;
    uint64_t instances[INSTANCE_STOPPING + 1]; /* by state, of all versions */
    uint64_t memory;                           /* 0 until survey_weigh */
    pid_t *pids;
    size_t pid_count;
    struct survey_caller *callers;
    size_t caller_count;
};

struct survey {
    struct survey_function *functions;
    size_t count;
};

/* On the agent's loop. It only copies: no system call for any function or instance. */
struct survey survey_take(void);
/* Asks the kernel about each instance, so not on the loop. */
void survey_weigh(struct survey *survey);
void survey_free(struct survey *survey);

/* report.c */
extern const char *const report_state_names[INSTANCE_STOPPING + 1];

/* metrics_text.c. Writes Prometheus's text format. */
void metrics_write(FILE *out, const struct survey *survey);

/* metrics_server.c. Serves /metrics on a listening socket, from a thread. Says why it fails. */
bool metrics_serve(int listener);
