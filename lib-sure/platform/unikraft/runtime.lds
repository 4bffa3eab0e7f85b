/* Gathers all that the runtime writes onto pages of its own, so that a key can cover them. */
SECTIONS
{
    .text 0 : { *(.text .gate) }
    .data.sure_runtime 0 : ALIGN(0x1000)
    {
        sure_runtime_data = .;
        *(.data .data.*)
        . = ALIGN(0x1000);
        sure_runtime_data_end = .;
    }
    .bss.sure_runtime 0 : ALIGN(0x1000)
    {
        sure_runtime_bss = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(0x1000);
        sure_runtime_bss_end = .;
    }
}
