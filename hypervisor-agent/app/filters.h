/* Matches a function's `filters` with this build's chain. */
#pragma once

#include "app/app.h"
#include "core/sidecar/sidecar.h"

/* Gathers its texts for the filter at a place in the chain. Returns their size: 0 for none. */
size_t filters_setting(const struct app_function *function, uint32_t place,
                       struct sure_setting *setting);
/* Whether the chain takes all of them. If not, says so: the function must not run without one. */
bool filters_are_known(const struct app_function *function);
