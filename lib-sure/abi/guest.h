/*
 * The inside of a VM, as the loader, the monitor, the kernel and the runtime agree on it. Also read
 * by the assembler and the linker.
 *
 * Each top-level page-table slot of 512 GiB has one purpose. Under the paging gate there are two
 * views, and only the runtime's has the slots and pages marked (R). Otherwise there is one, and
 * they carry the runtime's protection key, which counts only under the mpk gate.
 */
#pragma once

/* Slot 0: the function's own memory. The runtime follows addresses only into this slot. */
#define GUEST_PROGRAM 0x10000
#define GUEST_PROGRAM_END 0x800000000
#define GUEST_MAIN_STACK_SIZE 0x100000
#define GUEST_ARGUMENTS 0x1000180000 /* the main stack grows down from here */
#define GUEST_INFO 0x10001ff000      /* struct sure_info */
#define GUEST_STACKS 0x1040000000    /* of fibers, each above an equal gap */
#define GUEST_HEAP 0x2000000000
#define GUEST_FUNCTION_END 0x8000000000

/* Slot 1: the buffers that the function holds, each at its step's place; then its console. */
#define GUEST_WINDOW 0x8000000000
/* Slot 2 (R): the pool. Slot 4 (R): the same for ring 0, which protection keys would keep out. */
#define GUEST_POOL 0x10000000000
#define GUEST_KERNEL_POOL 0x20000000000

/* Slot 3: the kernel and the runtime. */
#define GUEST_KERNEL 0x18000000000
#define GUEST_DESCRIPTORS (GUEST_KERNEL + 0x1000)
#define GUEST_VIEW (GUEST_KERNEL + 0x2000)      /* struct guest_view: each view has its own page */
#define GUEST_APIC (GUEST_KERNEL + 0x3000)      /* (R) */
#define GUEST_DEVICE (GUEST_KERNEL + 0x4000)    /* (R) */
#define GUEST_BOOT (GUEST_KERNEL + 0x5000)      /* (R) struct guest_boot */
#define GUEST_GATE (GUEST_KERNEL + 0x6000)      /* code that the function calls */
#define GUEST_RUNTIME (GUEST_KERNEL + 0x10000)  /* (R) */
#define GUEST_TABLES (GUEST_KERNEL + 0x4000000) /* (R) struct guest_tables */

#define GUEST_IDT GUEST_DESCRIPTORS
#define GUEST_GDT (GUEST_DESCRIPTORS + 0x400)
#define GUEST_TSS (GUEST_DESCRIPTORS + 0x500)
#define GUEST_IDT_LIMIT (16 * (GUEST_WAKE_VECTOR + 1) - 1)
#define GUEST_GDT_LIMIT 0x4f
#define GUEST_TSS_LIMIT 0x67
#define GUEST_KERNEL_CS 0x10
#define GUEST_KERNEL_SS 0x18
#define GUEST_USER_SS 0x2b
#define GUEST_USER_CS 0x33
#define GUEST_TR 0x40

#define GUEST_CR0 0x80010033 /* PG, WP, NE, ET, MP, PE */
#define GUEST_CR4 0x150620   /* SMEP, OSXSAVE, FSGSBASE, OSXMMEXCPT, OSFXSR, PAE */
#define GUEST_EFER 0xd00     /* NXE, LMA, LME; not SCE, for `syscall` must never reach ring 0 */
/*
 * XCR0 holds all that it can, as on the host: where the two differ, KVM runs xsetbv on every exit.
 * But under the mpk gate CR4 gains the first of these and XCR0 loses the second, lest xrstor load
 * it.
 */
#define GUEST_CR4_KEYS 0x400000
#define GUEST_XCR0_KEYS 0x200

/*
 * The kernel starts here, with those registers and its own slot mapped. The instance's seat is in
 * rdi, and the time-stamp counter's ticks per millisecond in rsi.
 */
#define GUEST_ENTRY (GUEST_KERNEL + 0x400)

/* The doorbell and the timer share one vector: all that either says is "look again". */
#define GUEST_WAKE_VECTOR 0x2f

/* Guest-physical addresses. */
#define GUEST_DEVICE_PHYSICAL 0xfe000000
#define GUEST_APIC_PHYSICAL 0xfee00000
#define GUEST_RAM_PHYSICAL 0x100000000
#define GUEST_POOL_PHYSICAL 0x800000000

/* Any write to this I/O port ends the VM, as with QEMU's isa-debug-exit. */
#define GUEST_EXIT_PORT 0xf4

/* ivshmem's doorbell register. Write a seat's number, shifted left by 16. */
#define GUEST_DOORBELL 0xc
/* A monitor may add the pool in chunks, each when the guest first reads its first byte. */
#define GUEST_CHUNK 0x1000000
#define GUEST_CELL_SIZE 0xad000

#ifndef __ASSEMBLER__

#include "abi/mpk.h"
#include "abi/wire.h"

#define PTE_PRESENT 0x1UL
#define PTE_WRITE 0x2UL
#define PTE_USER 0x4UL
#define PTE_TOUCHED 0x60UL /* accessed and dirty, so that the processor never writes a table */
#define PTE_LARGE 0x80UL
#define PTE_NO_EXECUTE (1UL << 63)
#define PTE_ADDRESS 0xffffffffff000UL
#define PTE_TABLE (PTE_PRESENT | PTE_WRITE | PTE_USER | 0x20UL)
#define PTE_DATA (PTE_PRESENT | PTE_WRITE | PTE_USER | PTE_TOUCHED | PTE_NO_EXECUTE)
#define PTE_RUNTIME_KEY ((uint64_t)MPK_RUNTIME_KEY << 59)
#define PTES_PER_TABLE 512

enum guest_gate { GUEST_GATE_NONE, GUEST_GATE_PAGING, GUEST_GATE_MPK };

struct guest_boot {
    uint64_t gate;
    uint64_t function_entry;
    uint64_t tables_physical;
    uint64_t code_start, code_end; /* the function's */
};

/* The only page tables that change while a VM runs. They start out empty. */
struct guest_tables {
    uint64_t pool[SURE_POOL_SIZE / SURE_STEP];
    uint64_t window[SURE_POOL_SIZE / SURE_STEP];
    /* For a buffer that ends inside a step. The last is for the console. */
    uint64_t tails[SURE_STEPS + 1][PTES_PER_TABLE];
};

/* The kernel's data and stack. Its offsets are in platform/vm/kernel.S. */
struct guest_view {
    uint64_t other_view; /* a CR3 value; the only view's own, if there is just one */
    uint64_t runtime_view;
    uint64_t syscall_entry;
    uint64_t seat;
    uint64_t stack[503];
    uint64_t rip, cs, rflags, rsp, ss; /* where this view's ring-3 code goes on */
};

_Static_assert(sizeof(struct guest_view) == SURE_PAGE, "the frame is at the top of the page");
_Static_assert(SURE_CELL_SIZE == GUEST_CELL_SIZE, "assembly finds its seat with this");

#endif
