/*
 * Sends Unikraft's console to the function's log, and its shutdown to the agent. The linker puts
 * these functions in the place of Unikraft's own; see Makefile.uk.
 */
#include "function/library.h"
#include "platform/unikraft/unikraft.h"

#include <uk/plat/bootstrap.h>
#include <uk/plat/lcpu.h>

int __real_ukplat_coutk(const char *text, unsigned size);
int __wrap_ukplat_coutk(const char *text, unsigned size);
int __wrap_ukplat_coutd(const char *text, unsigned size);
_Noreturn void __wrap_ukplat_terminate(enum ukplat_gstate state);

static bool booted;

/* After Unikraft's banner, and before the application's own constructors. */
__attribute__((constructor(101))) static void note_boot(void)
{
    booted = true;
}

/* Interrupts are off in a handler and in the runtime, either of which may be inside the gate. */
static bool can_cross(void)
{
    return booted && !ukplat_lcpu_irqs_disabled();
}

int __wrap_ukplat_coutk(const char *text, unsigned size)
{
    if (!can_cross())
        return __real_ukplat_coutk(text, size);
    function_log(text, size);
    return (int)size;
}

int __wrap_ukplat_coutd(const char *text, unsigned size)
{
    return __wrap_ukplat_coutk(text, size);
}

void __wrap_ukplat_terminate(enum ukplat_gstate state)
{
    (void)state;
    if (can_cross())
        batch_run(&(struct sure_op){.kind = SURE_OP_EXIT});
    unikraft_power_off();
}
