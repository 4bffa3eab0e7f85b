/* Leaves a fault in the seat, for the agent to describe, and ends the VM. Runtime code. */
#include "platform/unikraft/unikraft.h"
#include "runtime/runtime.h"

#include <uk/arch/traps.h>
#include <uk/event.h>

static int on_fault(void *argument)
{
    const struct ukarch_trap_ctx *trap = argument;
    /* Every key opens. This never returns, so nothing closes them again. */
    __asm__ volatile("wrpkru" : : "a"(0), "c"(0), "d"(0) : "memory");
    if (!runtime.port.seat)
        return UK_EVENT_NOT_HANDLED;
    runtime.port.seat->fault = (struct sure_fault){
        .happened = 1,
        .vector = trap->trapnr,
        .error_code = trap->error_code,
        .instruction = trap->regs->rip,
        .address = trap->fault_address,
    };
    platform_halt();
}

UK_EVENT_HANDLER(UKARCH_TRAP_PAGE_FAULT, on_fault);
UK_EVENT_HANDLER(UKARCH_TRAP_INVALID_OP, on_fault);
UK_EVENT_HANDLER(UKARCH_TRAP_X86_GP, on_fault);
UK_EVENT_HANDLER(UKARCH_TRAP_BUS_ERROR, on_fault);
UK_EVENT_HANDLER(UKARCH_TRAP_MATH, on_fault);
UK_EVENT_HANDLER(UKARCH_TRAP_DEBUG, on_fault);
