/*
 * The platform for Unikraft, where everything runs in ring 0. It lays out the addresses of
 * abi/guest.h beside Unikraft's own, so that it can share platform/vm's page tables and devices.
 *
 * platform.c and fault.c are runtime code, and use nothing of Unikraft's that has state. The rest
 * runs as the function does, or before the rights are dropped.
 */
#pragma once

#include "abi/guest.h"

#include <stdint.h>

/* From runtime.lds. */
extern char sure_runtime_data[], sure_runtime_data_end[];
extern char sure_runtime_bss[], sure_runtime_bss_end[];

/* What lies behind GUEST_TABLES and GUEST_BOOT. */
struct unikraft_memory {
    struct guest_tables tables;
    alignas(SURE_PAGE) struct guest_boot boot;
};

/* platform.c */
struct sure_info;
/* Returns with the function's rights. */
void unikraft_runtime_start(uint32_t seat, uint64_t ticks_per_ms, struct sure_info *info);
_Noreturn void unikraft_power_off(void);

/* arguments.c: sets main's arguments and the environment. Returns the ticks per millisecond. */
uint64_t arguments_read(int *argc, char ***argv);

/* ivshmem.c: returns this instance's seat. */
uint32_t ivshmem_start(void);

/* layout.c */
/* Before Unikraft's heap takes all free memory. */
void layout_reserve(void);
/* Maps the runtime's addresses, and puts all that it writes under its key. */
void layout_map(void);
