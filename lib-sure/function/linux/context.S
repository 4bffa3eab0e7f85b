/* What a function has outside its memory while it calls: like setjmp, but across VMs. */

#define STACK_POINTER 0
#define THREAD_POINTER 8
#define SSE_CONTROL 16
#define X87_CONTROL 20

    .text

/*
 * void context_save(struct context *, void (*stay)(void)): calls `stay`, which must not return, and
 * returns once context_resume has been called.
 */
    .globl context_save
    .hidden context_save
    .type context_save, @function
context_save:
    .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, STACK_POINTER(%rdi)
    rdfsbase %rax
    mov %rax, THREAD_POINTER(%rdi)
    stmxcsr SSE_CONTROL(%rdi)
    fnstcw X87_CONTROL(%rdi)
    push %rax /* aligns the stack */
    call *%rsi
    ud2
    .size context_save, . - context_save

/* Jumped to, with the context in rdi. It uses no stack until it has the saved one. */
    .globl context_resume
    .hidden context_resume
    .type context_resume, @function
context_resume:
    mov STACK_POINTER(%rdi), %rsp
    mov THREAD_POINTER(%rdi), %rax
    wrfsbase %rax
    ldmxcsr SSE_CONTROL(%rdi)
    fldcw X87_CONTROL(%rdi)
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .endr
    ret
    .size context_resume, . - context_resume

    .section .note.GNU-stack, "", @progbits
