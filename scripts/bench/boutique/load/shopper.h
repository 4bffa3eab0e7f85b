/* One closed-loop client, with its own connection and cookies. A wrong reply ends the program. */
#pragma once

#include "../../baseline/net/connection.h"
#include "tasks.h"

#define MAX_COOKIES 4

struct shopper {
    struct connection connection; /* first */
    /* Runs for each reply that has passed its checks. Returns whether to go on. */
    bool (*answered)(struct shopper *shopper);
    uint64_t sent_at, replies;
    dice random;
    struct task task;
    size_t step;
    bool redirected;
    char cookies[MAX_COOKIES][128]; /* NAME=VALUE */
};

/* For a zeroed shopper with `answered` set. The same seed gives the same tasks. */
void shopper_start(struct shopper *shopper, uint16_t port, uint64_t seed);
