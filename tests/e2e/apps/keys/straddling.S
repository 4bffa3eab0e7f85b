/* `hidden` is wrpkru and ret, with only its first byte on its page. */
    .text
    .balign 4096
    .type innocent, @function
innocent:
    .fill 4095, 1, 0x90
    .globl hidden
hidden:
    .byte 0x0f, 0x01, 0xef, 0xc3
    .size innocent, . - innocent

    .section .note.GNU-stack, "", @progbits
