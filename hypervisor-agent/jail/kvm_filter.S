/* What kvm_rules.c printed when SURE was built. */
    .section .rodata
    .globl jail_kvm_filter, jail_kvm_filter_size
    .balign 8
jail_kvm_filter:
    .incbin "kvm.bpf"
jail_kvm_filter_size:
    .long . - jail_kvm_filter

/*
 * long jail_door(six arguments, number): a system call whose instruction ends a page of its own. So
 * it can unmap that page, and still return.
 */
    .section .text.door, "ax"
    .globl jail_door_page, jail_door, jail_door_end
    .balign 4096
jail_door_page:
    .skip 4096 - (jail_door_end - jail_door), 0xcc
jail_door:
    mov %rcx, %r10
    mov 8(%rsp), %rax
    syscall
jail_door_end:
    ret

    .section .note.GNU-stack, "", @progbits
