/* --dpdk, --dpdk-address and --dpdk-router. */
#pragma once

#include "contract/stack_settings.h"

/* As typed; NULL where one was not given. */
struct dpdk_options {
    const char *port, *address, *router;
};

/* If they will not do, says why on standard error. */
bool dpdk_options_read(struct stack_settings *settings, const struct dpdk_options *typed);
