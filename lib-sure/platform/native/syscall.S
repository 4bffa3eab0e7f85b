/* long native_syscall(const long number_and_arguments[7]) */

    .text

    .globl native_syscall
    .type native_syscall, @function
native_syscall:
    mov 48(%rdi), %r9
    mov 40(%rdi), %r8
    mov 32(%rdi), %r10
    mov 24(%rdi), %rdx
    mov 16(%rdi), %rsi
    mov (%rdi), %rax
    mov 8(%rdi), %rdi
    syscall
    ret
    .size native_syscall, . - native_syscall

    .section .note.GNU-stack, "", @progbits
