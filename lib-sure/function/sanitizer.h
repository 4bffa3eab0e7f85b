/*
 * What the library tells AddressSanitizer. One build of it serves with and without: these are weak
 * names, which only a function that is linked with -fsanitize=address has.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SANITIZER_HOOK __attribute__((weak, visibility("default"))) void

SANITIZER_HOOK __asan_poison_memory_region(const volatile void *memory, size_t size);
SANITIZER_HOOK __asan_unpoison_memory_region(const volatile void *memory, size_t size);
SANITIZER_HOOK __sanitizer_start_switch_fiber(void **save, const void *bottom, size_t size);
SANITIZER_HOOK __sanitizer_finish_switch_fiber(void *saved, const void **bottom, size_t *size);

static inline bool sanitizer_is_present(void)
{
    return __builtin_expect(__asan_poison_memory_region != NULL, false);
}
