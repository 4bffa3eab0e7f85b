/* What this thread has taken and not given back, bar libev's arrays, which never shrink. */
#pragma once

struct usage {
    long allocations, descriptors;
};

/* Call it before any use of libev. */
void usage_start(void);
struct usage usage_now(void);
