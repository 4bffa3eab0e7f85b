/* What the runtime does after the kernel has recorded a fault. */
#include "platform/skeleton.h"
#include "platform/vm/vm.h"

/* For fault_entry in gates.S. */
_Noreturn void fault_examine(const uint64_t registers[CRASH_REGISTERS]);

__attribute__((used)) void fault_examine(const uint64_t registers[CRASH_REGISTERS])
{
    skeleton_leave(registers, (struct address_span){vm_boot->code_start, vm_boot->code_end},
                   (struct address_span){GUEST_ARGUMENTS - GUEST_MAIN_STACK_SIZE, GUEST_ARGUMENTS});
    platform_halt();
}
