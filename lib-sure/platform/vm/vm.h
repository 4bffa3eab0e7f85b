/* The platform for lib-sure's own kernel. All of it but kernel.S is runtime code, in ring 3. */
#pragma once

#include "abi/guest.h"
#include "runtime/platform.h"

static const struct guest_boot *const vm_boot = (const struct guest_boot *)GUEST_BOOT;

void device_start(void);
void flush_tlb(void);
