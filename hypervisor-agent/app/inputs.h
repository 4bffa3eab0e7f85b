/*
 * The files that a job has read, as its tools list them, and whether they are still the same.
 * A tenant can write those lists, so only what its sandbox shows is looked at, and only so much.
 */
#pragma once

#include "app/digest.h"
#include "app/sandbox.h"

#include <stdio.h>

/* After the path of a job's product, the names of the lists that cc1, as and ld write. */
#define INPUTS_OF_COMPILER ".cc.d"
#define INPUTS_OF_ASSEMBLER ".as.d"
#define INPUTS_OF_LINKER ".ld.d"

/*
 * Writes the paths in a product's lists to `out`, each with its NUL, bar those in the scratch
 * folder. False if there is no list. `source` is that of a compiler, or any other word.
 */
bool inputs_list(const struct sandbox *sandbox, const char *product, const char *source, FILE *out);

/* Whether every write after `now`, from inputs_clock, will give a file a later ctime. */
bool inputs_is_settled(struct timespec changed, struct timespec now);
struct timespec inputs_clock(void);

/* Looks at each file once before a batch of jobs, and once after it. */
struct inputs {
    const struct sandbox *sandbox;
    bool have_run;
    enum { TREE_UNKNOWN, TREE_SETTLED, TREE_CHANGED } tree; /* since the jobs' start */
    size_t looks;
    off_t bytes_read;
    struct timespec start; /* of the jobs */
    void *before, *after;
};

void inputs_open(struct inputs *inputs, const struct sandbox *sandbox);
/* Call it just before the jobs start. Whatever is asked from then on is asked after their end. */
void inputs_start_jobs(struct inputs *inputs);
/* Adds how a file stands. False if it is missing, or may have changed under the jobs. */
bool inputs_add(struct inputs *inputs, EVP_MD_CTX *sum, const char *path);
void inputs_close(struct inputs *inputs);

/* Adds what tools depend on and do not list: themselves, and files that they did not find. */
void inputs_add_surroundings(EVP_MD_CTX *sum, const struct sandbox *sandbox);
