/* A fiber's context is its callee-saved registers, on its own stack. */

    .text

/* void fiber_switch(void **save, void *resume) */
    .globl fiber_switch
    .hidden fiber_switch
    .type fiber_switch, @function
fiber_switch:
    push %rbp
    push %rbx
    push %r12
    push %r13
    push %r14
    push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15
    pop %r14
    pop %r13
    pop %r12
    pop %rbx
    pop %rbp
    ret
    .size fiber_switch, . - fiber_switch

/* void *fiber_prepare(void *stack_top, void (*entry)(void)): a context that calls `entry`. */
    .globl fiber_prepare
    .hidden fiber_prepare
    .type fiber_prepare, @function
fiber_prepare:
    and $-16, %rdi
    movq $0, -8(%rdi) /* no return address: unwinders stop here */
    mov %rsi, -16(%rdi)
    movq $0, -24(%rdi)
    lea -64(%rdi), %rax
    ret
    .size fiber_prepare, . - fiber_prepare

    .section .note.GNU-stack, "", @progbits
