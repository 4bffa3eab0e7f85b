/* `hidden` is wrpkru and ret, inside an innocent instruction. */
    .text
    .type innocent, @function
innocent:
    mov $0xc3ef010f, %eax
    ret
    .size innocent, . - innocent

    .globl hidden
    .set hidden, innocent + 1

    .section .note.GNU-stack, "", @progbits
