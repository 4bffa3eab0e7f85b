/* The little of Linux that a static libc needs, answered inside the function. Results are -errno.
 */
#pragma once

#include "abi/guest.h"
#include "function/library.h"

#include <sys/time.h>
#include <time.h>

/* False where Linux itself has started the image; see native/. */
extern bool linux_is_in_vm;

/* entry.S calls these. The first runs before libc has started. */
void linux_start(void);
long linux_syscall(long number, const long argument[6]);

/* syscall.c */
long linux_fill_random(volatile char *bytes, size_t size);

/* heap.c */
void heap_start(void);
uint64_t heap_stack_top(uint32_t index);
long heap_brk(uintptr_t end);
long heap_map(uintptr_t address, size_t size, long protection, long flags);
long heap_unmap(uintptr_t address, size_t size);
long heap_remap(uintptr_t address, size_t old_size, size_t new_size, long flags);
long heap_advise(uintptr_t address, size_t size, long advice);

/* clock.c */
struct clock_moment {
    uint64_t monotonic, wall;
};
struct clock_moment clock_moment(void);
/* Makes the monotonic clock go on from a moment in another VM, plus the wall time since. */
void clock_continue_from(struct clock_moment then);
long clock_read(clockid_t clock, struct timespec *time);
long clock_read_day(struct timeval *time);
long clock_read_seconds(time_t *seconds);
long clock_sleep(clockid_t clock, long flags, const struct timespec *time);

/* console.c */
long console_write(long descriptor, const char *text, size_t size);
void console_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Says once that a system call is missing, and returns -ENOSYS. */
long console_missing(long number);
