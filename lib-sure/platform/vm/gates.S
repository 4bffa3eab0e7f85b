/*
 * The ways from the function into the runtime, and how each starts the function.
 *
 * A gate is called as void (uint64_t batch). The runtime's C code keeps the function's callee-saved
 * registers as any callee would, and uses no vector register.
 */
#include "abi/guest.h"
#include "abi/mpk.h"

.macro clear registers:vararg
    .irp register, \registers
    xor %\register, %\register
    .endr
.endm

#define SCRATCH eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
#define SAVED ebx, ebp, r12d, r13d, r14d, r15d

    .section .gate, "ax"

    .globl paging_gate
paging_gate:
    int3
    ret

    .text

/* The runtime's first instruction. rdi and rsi are as at GUEST_ENTRY. */
    .globl runtime_entry
runtime_entry:
    lea runtime_stack + MPK_STACK_SIZE(%rip), %rsp
    call platform_start

/*
 * void paging_gate_run(uint64_t entry): the runtime's side of the paging gate. The loader has put
 * the entry in the function's frame. Each trap restores this side's own stack and flags.
 */
    .globl paging_gate_run
paging_gate_run:
    lea runtime_stack + MPK_STACK_SIZE(%rip), %rsp
    clear SAVED
1:  clear SCRATCH
    int3
    call runtime_gate
    jmp 1b

/* void mpk_gate_run(uint64_t entry) */
    .globl mpk_gate_run
mpk_gate_run:
    movabs $GUEST_ARGUMENTS, %rsp
    push %rdi
    clear SAVED
    jmp mpk_gate_leave

/* void no_gate_run(uint64_t entry) */
    .globl no_gate_run
no_gate_run:
    movabs $GUEST_ARGUMENTS, %rsp
    jmp *%rdi

/*
 * Where the kernel goes after a fault, for good. The fault's rip is in rdx and its rsp in rsi. Of
 * the other registers, rbx, rbp and r10 to r15 are as they were: those that unwinding can need.
 */
    .globl fault_entry
fault_entry:
    lea runtime_stack + MPK_STACK_SIZE - 8(%rip), %rsp
    .irp value, %rdx, %r15, %r14, %r13, %r12, %r11, %r10, $0, $0, %rsi, %rbp, $0, $0, %rbx, $0, $0, $0
    push \value
    .endr
    mov %rsp, %rdi
    call fault_examine

    .section .stack, "aw", @nobits
    .globl runtime_stack
runtime_stack:
    .skip MPK_STACK_SIZE

    .section .note.GNU-stack, "", @progbits
