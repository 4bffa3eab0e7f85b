/* The runtime's own memcpy and memset, as C declares them. They use no vector register. */

    .text

    .globl memcpy
memcpy:
    mov %rdi, %rax
    cmp $16, %rdx
    jb 3f
    /* The last 16 bytes first; the rest may then overlap them. */
    mov -16(%rsi, %rdx), %r8
    mov -8(%rsi, %rdx), %r9
    mov %r8, -16(%rdi, %rdx)
    mov %r9, -8(%rdi, %rdx)
    cmp $256, %rdx
    ja 2f
1:  mov (%rsi), %r8
    mov 8(%rsi), %r9
    mov %r8, (%rdi)
    mov %r9, 8(%rdi)
    add $16, %rsi
    add $16, %rdi
    sub $16, %rdx
    cmp $16, %rdx
    ja 1b
    ret
2:  mov %rdx, %rcx
    shr $3, %rcx
    rep movsq
    ret
3:  test %rdx, %rdx
    jz 5f
4:  movzbl -1(%rsi, %rdx), %ecx
    mov %cl, -1(%rdi, %rdx)
    dec %rdx
    jnz 4b
5:  ret

    .globl memset
memset:
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

    .section .note.GNU-stack, "", @progbits
