/*
 * Where the runtime meets what it runs on. A platform starts the runtime, gives the function a gate
 * that leads to runtime_gate, and provides the rest of this file.
 */
#pragma once

#include "abi/gate.h"
#include "core/pool.h"

/* Fills in the runtime's part of `info`, bar the gate. */
void runtime_start(char *pool, uint32_t seat, uint64_t ticks_per_ms, struct sure_info *info);
void runtime_gate(uint64_t address);

/* Makes a part of the pool usable by the runtime. */
void platform_reach(size_t offset, size_t size);

/* Shows the function the pages that hold a buffer's first `size` bytes. Returns their address. */
uint64_t platform_show(struct pool_span buffer, size_t size);
/* Takes them away again, by the time that the function next runs. */
void platform_hide(struct pool_span buffer);
/* Shows it the console that lies here in the pool, for good. Returns its address, or 0. */
uint64_t platform_show_console(size_t offset);

/* Whether the runtime may follow this address on the function's behalf. It may still fault. */
bool platform_is_function_memory(uint64_t address, size_t size);

void platform_ring(uint32_t seat);
/* Makes the current or next sleep end, after at most about this many nanoseconds. */
void platform_set_timer(uint64_t delay);
#define PLATFORM_MAX_TIMER (500 * SURE_SECOND)
/* Waits for the doorbell or the timer. May return early. */
void platform_sleep(void);

_Noreturn void platform_halt(void);
