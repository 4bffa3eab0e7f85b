/*
 * An image that Linux has started, rather than a VM's loader. Its system calls are then real ones,
 * so of linux/ it uses only the clock and the places of things.
 */
#pragma once

#include "abi/guest.h"
#include "function/library.h"

/* start.c */

/* How far everything in abi/guest.h has moved, to keep clear of a sanitizer. 0 in a VM. */
extern uint64_t native_shift;

/* unpack.c */

/* Writes the bundled files, if any, into an empty folder, and works there. Closes `folder`. */
bool native_unpack(int folder);

/* memory.c */

/* Holds the process's private memory, its static data included, to `budget`. False on failure. */
bool native_limit_memory(size_t budget);
bool native_map(uint64_t address, size_t size);
/* malloc for a message, when others take up `held` bytes. None of them counts against the budget.
 */
void *native_message_memory(size_t size, size_t held);
