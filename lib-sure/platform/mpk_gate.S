/*
 * The mpk gate: void mpk_gate(uint64_t batch). It calls mpk_gate_body with the runtime's rights and
 * stack, and returns with the scratch registers cleared.
 *
 * Keys do not restrict jumps, so the function may arrive at any byte here with any registers. Each
 * wrpkru is therefore followed by a check of what it wrote: past the first, the only way on is
 * through the whole gate; past the second, the rights are the function's. While they are raised,
 * nothing uses the function's stack pointer.
 */
#include "abi/mpk.h"

    .section .gate, "ax"

    .globl mpk_gate
    .type mpk_gate, @function
mpk_gate:
    xor %eax, %eax
    xor %ecx, %ecx
    xor %edx, %edx
    wrpkru
    test %eax, %eax
    jnz breach

    mov %rsp, %rax
    lea runtime_stack + MPK_STACK_SIZE - 8(%rip), %rsp
    push %rax
    cld
    call mpk_gate_body
    pop %rsp

/* Drops the rights and returns to the address on the stack. Also how a function first starts. */
    .globl mpk_gate_leave
mpk_gate_leave:
    .irp register, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
    xor %\register, %\register
    .endr
    mov $MPK_FUNCTION_RIGHTS, %eax
    wrpkru
    cmp $MPK_FUNCTION_RIGHTS, %eax
    jne breach
    ret

breach:
    ud2
    .size mpk_gate, . - mpk_gate

    .section .note.GNU-stack, "", @progbits
