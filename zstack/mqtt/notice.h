#pragma once

#include "events/events.h"

/* Tells the operator of a loss, unless many have just been told of. `space` may be NULL. False. */
bool mqtt_notice(const struct topic_space *space, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
