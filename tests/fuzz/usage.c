#include "usage.h"

#include "fuzz.h"

#include <ev.h>
#include <poll.h>
#include <stdlib.h>

#define MAX_DESCRIPTORS 64

/* From the sanitizers' allocator_interface.h, which gcc lacks. */
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *));

static _Thread_local volatile long allocations;

static void on_malloc(const volatile void *block, size_t size)
{
    (void)block, (void)size;
    allocations++;
}

static void on_free(const volatile void *block)
{
    (void)block;
    allocations--;
}

static void *realloc_uncounted(void *block, long size)
{
    long before = allocations;
    block = realloc(block, size);
    allocations = before;
    return block;
}

void usage_start(void)
{
    ev_set_allocator(realloc_uncounted);
    require(__sanitizer_install_malloc_and_free_hooks(on_malloc, on_free));
}

struct usage usage_now(void)
{
    struct pollfd all[MAX_DESCRIPTORS];
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        all[fd] = (struct pollfd){.fd = fd};
    require(poll(all, MAX_DESCRIPTORS, 0) >= 0);

    struct usage usage = {.allocations = allocations};
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        usage.descriptors += all[fd].revents != POLLNVAL;
    return usage;
}
