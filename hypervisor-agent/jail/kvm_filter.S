/* What kvm_rules.c printed when SURE was built. */
    .section .rodata
    .globl jail_kvm_filter, jail_kvm_filter_size
    .balign 8
jail_kvm_filter:
    .incbin "kvm.bpf"
jail_kvm_filter_size:
    .long . - jail_kvm_filter

    .section .note.GNU-stack, "", @progbits
