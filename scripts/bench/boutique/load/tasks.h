/* What a shopper does: the tasks of Online Boutique's public load generator, without its pauses. */
#pragma once

#include <stddef.h>

#define MAX_STEPS 3

struct step {
    char path[32];
    char form[384]; /* empty for a GET */
    /* The page that it must end on, after at most one redirect, has this text. */
    char marker[48];
};

struct task {
    struct step steps[MAX_STEPS];
    size_t count;
};

/* For nrand48. */
typedef unsigned short dice[3];

/* Every session opens with this. */
void task_index(struct task *task, dice random);
void task_pick(struct task *task, dice random);
