/* Sets sidecars up: what each runtime and the gateway is told of rates, entries and filters. */
#pragma once

#include "node/function.h"

void sidecar_open(struct function *function);
void sidecar_close(struct function *function);

/* Adds to a caller's policy what its sidecar does for that target. */
struct sure_policy sidecar_policy(const struct function *caller, uint32_t target,
                                  struct sure_policy policy);
struct board_service sidecar_for_gateway(const struct function *function);

/* For struct sure_start. */
uint64_t sidecar_random(void);
/* Sends its filters' settings, straight after START. */
void sidecar_start(struct instance *instance);
