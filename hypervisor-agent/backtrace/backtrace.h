/* The parts of sure-backtrace. The image and the skeleton are hostile, so the jail comes first. */
#pragma once

#include "abi/crash.h"

#include <elfutils/libdwfl.h>

/* jail.c: for good, or it ends the process. */
void jail_enter_backtrace(void);

/* unwind.c: an address inside the current instruction of each frame, innermost first. */
size_t unwind(Dwfl *session, const struct crash_skeleton *skeleton, uint64_t *frames, size_t most);

/* source.c: prints a line for the function at an address, after one for each inlined there. */
void source_print(Dwfl_Module *image, uint64_t address);
