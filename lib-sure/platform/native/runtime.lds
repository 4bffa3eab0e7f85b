/* The runtime for a process. Its segments start on pages, which is all that the bootstrap loads. */

ENTRY(native_start)

PHDRS
{
    text PT_LOAD FILEHDR PHDRS FLAGS(5);
    stack PT_LOAD FLAGS(6);
    data PT_LOAD FLAGS(6);
    dynamic PT_DYNAMIC;
}

SECTIONS
{
    . = SIZEOF_HEADERS;
    .text : { *(.gate .text .text.*) } :text
    .rodata : { *(.rodata .rodata.*) }
    .rela.dyn : { relocations = .; *(.rela.*) relocations_end = .; }

    /* Above a gap, so that an overflow faults. */
    .stack ALIGN(0x1000) + 0x1000 : { *(.bss.stack) } :stack
    .data ALIGN(0x1000) : { *(.data .data.* .got .got.plt) } :data
    .dynamic : { *(.dynamic) } :data :dynamic
    .bss ALIGN(0x1000) : { *(SORT_BY_ALIGNMENT(.bss) .bss.*) } :data

    /DISCARD/ : { *(.note.* .eh_frame .comment) }
}
