/* The kernel and the runtime, as one ELF. The loader decides who sees a segment by its address. */
#include "abi/guest.h"

ENTRY(runtime_entry)

PHDRS
{
    kernel PT_LOAD FLAGS(5);
    descriptors PT_LOAD FLAGS(6);
    gate PT_LOAD FLAGS(5);
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    stack PT_LOAD FLAGS(6);
    data PT_LOAD FLAGS(6);
}

SECTIONS
{
    .kernel.text GUEST_KERNEL : { *(.kernel.text) } :kernel
    .kernel.descriptors GUEST_DESCRIPTORS : { *(.kernel.descriptors) } :descriptors
    kernel_view = GUEST_VIEW;
    kernel_apic = GUEST_APIC;
    .gate GUEST_GATE : { *(.gate) } :gate

    .text GUEST_RUNTIME : { *(.text .text.*) } :text
    .rodata ALIGN(0x1000) : { *(.rodata .rodata.* .data.rel.ro*) } :rodata
    /* Above a gap, so that an overflow faults. */
    .stack ALIGN(0x1000) + 0x1000 : { *(.stack) } :stack
    .data ALIGN(0x1000) : { *(.data .data.* .got .got.plt) } :data
    .bss : { *(SORT_BY_ALIGNMENT(.bss) .bss.*) } :data

    /DISCARD/ : { *(.note.* .eh_frame .comment) }
}
