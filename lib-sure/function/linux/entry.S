/* The two ways into a function from outside: its start, and its system calls. */

    .text

/* The node starts a function here. The stack is as Linux leaves it for _start. */
    .globl linux_entry
    .hidden linux_entry
    .type linux_entry, @function
linux_entry:
    lea snapshot_context(%rip), %rdi
    cmpq $0, (%rdi)
    jne context_resume
    call linux_start
    xor %edx, %edx
    jmp _start
    .size linux_entry, . - linux_entry

/*
 * Where `syscall` leads, still in ring 3: the number in rax, the arguments in rdi, rsi, rdx, r10,
 * r8 and r9, the return address in rcx and the flags in r11. Like Linux, it changes only rax, rcx
 * and r11, and leaves the 128 bytes below the stack pointer alone.
 */
#define VECTOR_STATE 0xe7 /* x87, SSE, AVX and AVX-512 */
#define VECTOR_STATE_SIZE 2752
#define XSAVE_HEADER 512

    .globl linux_syscall_entry
    .hidden linux_syscall_entry
    .type linux_syscall_entry, @function
linux_syscall_entry:
    .cfi_startproc /* true up to the call: nothing after it can fault */
    .cfi_def_cfa %rsp, 0
    .cfi_register %rip, %rcx
    lea -128(%rsp), %rsp
    .cfi_adjust_cfa_offset 128
    .irp register, rcx, r11, r9, r8, r10, rdx, rsi, rdi, rbp
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    .cfi_offset %rip, -128 - 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    cld

    mov %rax, %rdi
    lea 8(%rbp), %rsi
    sub $VECTOR_STATE_SIZE, %rsp
    and $-64, %rsp
    xor %edx, %edx
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    mov %rdx, XSAVE_HEADER + \offset(%rsp)
    .endr
    mov $VECTOR_STATE, %eax
    xsave (%rsp)
    call linux_syscall
    mov %rax, %rcx
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xrstor (%rsp)
    mov %rcx, %rax

    leave
    pop %rdi
    pop %rsi
    pop %rdx
    pop %r10
    pop %r8
    pop %r9
    popf
    pop %rcx
    lea 128(%rsp), %rsp
    jmp *%rcx
    .cfi_endproc
    .size linux_syscall_entry, . - linux_syscall_entry

    .section .note.GNU-stack, "", @progbits
