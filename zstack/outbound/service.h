/* A `url:` function: an outside HTTP service that the gateway calls on its caller's behalf. */
#pragma once

#include "plane/builtin.h"

extern const struct builtin outbound_service;
