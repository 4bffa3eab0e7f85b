/*
 * The kernel: all the code that runs in ring 0. It switches views, reflects system calls, sleeps,
 * and records a fault, after which the function never runs again.
 *
 * Every trap from ring 3 lands on the current view's own page (struct guest_view), and each view's
 * frame stays there while the other view runs. So the function and the runtime are coroutines, and
 * the kernel's authority comes from CR3 alone: it takes nothing from a register.
 *
 * With a single view the function can ask for all that the runtime can, which is harmless: a flush
 * of the TLB, or a sleep, which faults on the APIC's key.
 *
 * Some hypervisors interpret ring 0, so each instruction here counts.
 */
#include "abi/guest.h"

#define OTHER_VIEW (kernel_view + 0)
#define RUNTIME_VIEW (kernel_view + 8)
#define SYSCALL_ENTRY (kernel_view + 16)
#define SEAT (kernel_view + 24)
#define FRAME (kernel_view + 0x1000 - 40)
#define APIC_EOI (kernel_apic + 0xb0)

#define BREAKPOINT 3
#define SLEEP 4 /* the overflow trap, which 64-bit code can only ask for */
#define INVALID_OPCODE 6
#define HAS_ERROR_CODE 0x60227d00 /* a bit for each vector */
#define STUB_SIZE 16
#define SLEEP_HANDLER (descriptors + 16 * SLEEP) /* the low 16 bits of its address */

    .section .kernel.text, "ax"

stubs:
    .set vector, 0
    .rept GUEST_WAKE_VECTOR + 1
    .org stubs + vector * STUB_SIZE
    .if vector == BREAKPOINT
    /* The paging gate, both ways. Clobbers rax. With a single view, it flushes the TLB. */
    mov OTHER_VIEW(%rip), %rax
    mov %rax, %cr3
    iretq
    .elseif vector == SLEEP
sleep:
    movl $0, APIC_EOI(%rip) /* for the last wake-up, which was in a hurry */
    sti
1:  hlt
    jmp 1b
    .elseif vector == INVALID_OPCODE
    jmp invalid_opcode
    .elseif vector == GUEST_WAKE_VECTOR
    /* In ring 0, interrupts are on only in `sleep`. Drop this frame and its padding, to end it. */
    testb $3, 8(%rsp)
    jnz woken_early
    add $48, %rsp
    iretq
    .else
    .if !((HAS_ERROR_CODE >> vector) & 1)
    push $0
    .endif
    push $vector
    jmp fault
    .endif
    .set vector, vector + 1
    .endr

    .org stubs + GUEST_ENTRY - GUEST_KERNEL
    .globl kernel_entry
kernel_entry:
    mov RUNTIME_VIEW(%rip), %rax
    mov %rax, %cr3
    mov %rdi, SEAT(%rip)
    lea FRAME(%rip), %rsp
    iretq

/* Clobbers rcx and r11, as `syscall` does. */
invalid_opcode:
    /* With EFER.SCE clear, `syscall` comes here. The function answers its own system calls. */
    mov (%rsp), %rcx
    cmpw $0x050f, (%rcx)
    jne 1f
    mov SYSCALL_ENTRY(%rip), %r11
    mov %r11, (%rsp)
    mov 16(%rsp), %r11
    add $2, %rcx
    iretq
1:  push $0
    push $INVALID_OPCODE
    jmp fault

/*
 * Ring 3 runs with interrupts off, but PVM does not always keep them so. The next sleep must then
 * return at once. Changing its handler spares all other sleeps a test.
 */
woken_early:
    movw $skip_sleep - stubs, SLEEP_HANDLER(%rip)
    iretq

skip_sleep:
    movl $0, APIC_EOI(%rip)
    movw $sleep - stubs, SLEEP_HANDLER(%rip)
    iretq

/*
 * The first fault fills in the seat's struct sure_fault, and goes on at the runtime's fault_entry
 * with protection keys off. The second, wherever it happens, ends the VM.
 */
fault:
    shrb is_unharmed(%rip)
    jnc 1f
    pop %r8
    pop %r9
    pop %rdx
    mov 16(%rsp), %rsi
    mov %cr2, %rcx
    mov RUNTIME_VIEW(%rip), %rax
    mov %rax, %cr3
    imul $GUEST_CELL_SIZE, SEAT(%rip), %rax
    movabs $GUEST_KERNEL_POOL, %rdi
    add %rax, %rdi
    mov %r8, 8(%rdi)
    mov %r9, 16(%rdi)
    mov %rdx, 24(%rdi)
    mov %rcx, 32(%rdi)
    movq $1, (%rdi)

    mov %cr4, %rax
    and $~GUEST_CR4_KEYS, %rax
    mov %rax, %cr4
    lea fault_entry(%rip), %rax
    push $GUEST_USER_SS
    push $0
    push $2 /* no single steps, and strings go upwards */
    push $GUEST_USER_CS
    push %rax
    iretq

1:  out %al, $GUEST_EXIT_PORT
    lidt no_idt(%rip)
    ud2

no_idt:
    .fill 10

    .section .kernel.descriptors, "aw"

descriptors:
    .set vector, 0
    .rept GUEST_WAKE_VECTOR + 1
    .set handler, GUEST_KERNEL + vector * STUB_SIZE
    .word handler & 0xffff, GUEST_KERNEL_CS
    .if vector == BREAKPOINT || vector == SLEEP
    .word 0xee00 /* an interrupt gate that ring 3 may use */
    .else
    .word 0x8e00
    .endif
    .word (handler >> 16) & 0xffff
    .quad handler >> 32
    .set vector, vector + 1
    .endr

    /* There is no 32-bit code segment. */
    .org descriptors + GUEST_GDT - GUEST_DESCRIPTORS + GUEST_KERNEL_CS
    .quad 0x00af9b000000ffff, 0x00cf93000000ffff
    .org descriptors + GUEST_GDT - GUEST_DESCRIPTORS + (GUEST_USER_SS & ~3)
    .quad 0x00cff3000000ffff, 0x00affb000000ffff
    .org descriptors + GUEST_GDT - GUEST_DESCRIPTORS + GUEST_TR
    .word GUEST_TSS_LIMIT, GUEST_TSS & 0xffff
    .byte (GUEST_TSS >> 16) & 0xff, 0x89, 0, (GUEST_TSS >> 24) & 0xff
    .quad GUEST_TSS >> 32

    .org descriptors + GUEST_TSS - GUEST_DESCRIPTORS + 4
    .quad GUEST_VIEW + 0x1000
    .org descriptors + GUEST_TSS - GUEST_DESCRIPTORS + 0x66
    .word GUEST_TSS_LIMIT + 1 /* the I/O bitmap lies past the limit: no ports */

is_unharmed: /* here, since both views have this page */
    .byte 1

    .text

/* void platform_sleep(void) */
    .globl platform_sleep
platform_sleep:
    int $SLEEP
    ret

/* void flush_tlb(void), where there is a single view. */
    .globl flush_tlb
flush_tlb:
    int3
    ret

/* void platform_halt(void). Ring 3 may not halt, so this faults. */
    .globl platform_halt
platform_halt:
    hlt

    .section .note.GNU-stack, "", @progbits
