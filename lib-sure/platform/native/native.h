/*
 * The platform for a plain Linux process. Like all runtime code it shares nothing with the
 * function's libc, so it makes its own system calls. Results are -errno.
 */
#pragma once

#include "abi/guest.h"
#include "abi/native.h"
#include "runtime/runtime.h"

#include <errno.h>
#include <sys/syscall.h>

/* From syscall.S. */
long native_syscall(const long number_and_arguments[7]);
#define SYSCALL(name, ...) native_syscall((const long[7]){SYS_##name, __VA_ARGS__})

/* memory.c */
int memory_start(uint64_t shift, bool gated);

/* doorbell.c */
int doorbell_start(uint32_t seat);

/* fault.c */
int fault_start(bool gated);
/* If the crossing comes from the signal handler, records the fault and ends the process. */
void fault_check_crossing(uint64_t batch);
