/* The guest's kernel in a process, for test_sleep.c. Ring 3 may run `iretq` to ring 3. */
#define platform_sleep unused_sleep
#include "platform/vm/kernel.S"

    .text
    .globl trap_to_sleep, trap_to_wake, end_of_interrupt

/* void trap_to_sleep(void), void trap_to_wake(void). They enter a handler as the processor does. */
trap_to_sleep:
    movzwl descriptors + 16 * SLEEP(%rip), %eax
    jmp 1f
trap_to_wake:
    movzwl descriptors + 16 * GUEST_WAKE_VECTOR(%rip), %eax
1:  lea stubs(%rip), %rcx
    add %rcx, %rax
    mov %rsp, %rdx
    mov %ss, %ecx
    push %rcx
    push %rdx
    pushfq
    mov %cs, %ecx
    push %rcx
    call *%rax
    ret

    .bss
fault_entry:
kernel_view:
kernel_apic:
    .skip 0x1000
    .set end_of_interrupt, APIC_EOI
