/* Boot, in order. Unikraft then runs the constructors and main, with the function's rights. */
#include "function/library.h"
#include "platform/unikraft/unikraft.h"

#include <uk/ctors.h>
#include <uk/init.h>
#include <uk/intctlr.h>
#include <uk/plat/lcpu.h>

#define MSR_EFER 0xc0000080
#define EFER_NO_EXECUTE 0x800
#define FIRST_IRQ_VECTOR 32

static struct sure_info info;

struct sure_info *function_info(void)
{
    return &info;
}

/* The runtime expects interrupts only while it sleeps. */
static void gate(uint64_t batch)
{
    unsigned long flags = ukplat_lcpu_save_irqf();
    mpk_gate(batch);
    ukplat_lcpu_restore_irqf(flags);
}

/* Unikraft saves no vector registers for a handler. */
__attribute__((target("general-regs-only"))) static int on_wake(void *unused)
{
    (void)unused;
    return 1;
}

static void prepare_processor(void)
{
    uint32_t low, high;
    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(MSR_EFER));
    __asm__ volatile("wrmsr" : : "a"(low | EFER_NO_EXECUTE), "d"(high), "c"(MSR_EFER));
    /* With PKRU in XCR0, each new thread would start with every key open. */
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    __asm__ volatile("xsetbv" : : "a"(low & ~GUEST_XCR0_KEYS), "d"(high), "c"(0));
}

static void before_the_heap(void)
{
    prepare_processor();
    layout_reserve();
}
UK_CTOR(before_the_heap);

static int before_main(struct uk_init_ctx *context)
{
    uint64_t ticks_per_ms = arguments_read(&context->cmdline.argc, &context->cmdline.argv);
    int error = uk_intctlr_irq_register(GUEST_WAKE_VECTOR - FIRST_IRQ_VECTOR, on_wake, NULL);
    if (error)
        return error;
    uint32_t seat = ivshmem_start();
    layout_map();
    unikraft_runtime_start(seat, ticks_per_ms, &info);
    info.gate = (uint64_t)gate;
    return 0;
}
uk_late_initcall(before_main, 0);
