/*
 * The whole BIOS of a QEMU guest, 64 KiB, linked at 0xf0000. It does what the built-in monitor does
 * from outside: puts the ivshmem device where the guest expects it, enters long mode, and jumps to
 * GUEST_ENTRY. It needs no stack, and the guest cannot reach it afterwards.
 */
#include "abi/guest.h"
#include "qemu/firmware.h"

#define CODE32 0x08

#define PCI_COMMAND 0x04
#define PCI_MEMORY_AND_MASTER 0x6
#define PCI_BAR0 0x10
#define PCI_CAPABILITIES 0x34
#define MSIX_ENABLE 0x80000000
#define MSIX_TABLE (GUEST_DEVICE_PHYSICAL + 0x1000)
#define IVSHMEM_POSITION 0x8

/* Tables that map the first 2 MiB to itself, and the next to any physical memory. */
#define TOP_TABLE 0x2000
#define MIDDLE_TABLE 0x3000
#define LOW_TABLE 0x4000
#define PEEPHOLE 0x200000
#define TABLE 0x03
#define LARGE_PAGE 0x83
#define KERNEL_SLOT (GUEST_KERNEL >> 39)

#define MSR_EFER 0xc0000080
#define MSR_LSTAR 0xc0000082
#define CPUID_XSAVE_STATE 0xd

/* Clobbers eax, and leaves dx at the data port. */
.macro pci_select register
    mov \register, %eax
    or $0x80000000 | FIRMWARE_IVSHMEM_SLOT << 11, %eax
    mov $0xcf8, %dx
    out %eax, %dx
    mov $0xcfc, %dx
.endm

.macro pci_write register, value
    pci_select \register
    mov \value, %eax
    out %eax, %dx
.endm

/* Shows the physical address in rax at PEEPHOLE + rbx. */
.macro peep
    mov %eax, %ebx
    and $PEEPHOLE - 1, %ebx
    and $-PEEPHOLE, %rax
    or $LARGE_PAGE, %rax
    mov %rax, LOW_TABLE + 8
    mov %cr3, %rax
    mov %rax, %cr3
.endm

    .text
    .code16
    .globl _start
_start:
    lgdtl %cs:own_gdt_register - _start
    mov $1, %eax
    mov %eax, %cr0
    ljmpl $CODE32, $protected_mode

    .code32
protected_mode:
    mov $GUEST_KERNEL_SS, %eax
    mov %eax, %ds
    mov %eax, %ss

    pci_write $PCI_BAR0, $GUEST_DEVICE_PHYSICAL
    pci_write $PCI_BAR0 + 4, $MSIX_TABLE
    pci_write $PCI_BAR0 + 8, $GUEST_POOL_PHYSICAL & 0xffffffff
    pci_write $PCI_BAR0 + 12, $GUEST_POOL_PHYSICAL >> 32
    pci_write $PCI_COMMAND, $PCI_MEMORY_AND_MASTER
    movl $GUEST_APIC_PHYSICAL, MSIX_TABLE
    movl $GUEST_WAKE_VECTOR, MSIX_TABLE + 8
    movl $0, MSIX_TABLE + 12 /* unmasked */
    mov GUEST_DEVICE_PHYSICAL + IVSHMEM_POSITION, %edi

    movl $MIDDLE_TABLE | TABLE, TOP_TABLE
    movl $LOW_TABLE | TABLE, MIDDLE_TABLE
    movl $LARGE_PAGE, LOW_TABLE
    mov $TOP_TABLE, %eax
    mov %eax, %cr3
    mov FIRMWARE_USE_KEYS, %eax
    imul $GUEST_CR4_KEYS, %eax
    or $GUEST_CR4, %eax
    mov %eax, %cr4
    mov $MSR_EFER, %ecx
    mov $GUEST_EFER, %eax
    xor %edx, %edx
    wrmsr
    mov $GUEST_CR0, %eax
    mov %eax, %cr0
    ljmp $GUEST_KERNEL_CS, $long_mode

    .code64
long_mode:
    mov $CPUID_XSAVE_STATE, %eax
    xor %ecx, %ecx
    cpuid
    imul $GUEST_XCR0_KEYS, FIRMWARE_USE_KEYS, %ebx
    not %ebx
    and %ebx, %eax
    xor %ecx, %ecx
    xsetbv

    mov $MSR_LSTAR, %ecx
    mov FIRMWARE_SYSCALL_ENTRY, %eax
    mov FIRMWARE_SYSCALL_ENTRY + 4, %edx
    wrmsr

    /* On KVM, QEMU complains if MSI-X is on before it has the doorbell. */
    mov %edi, %edi
    imul $GUEST_CELL_SIZE, %rdi, %rax
    movabs $GUEST_POOL_PHYSICAL, %rbx
    add %rbx, %rax
    peep
1:  cmpl $0, PEEPHOLE + FIRMWARE_INTRODUCED(%rbx)
    je 1b
    /* MSI-X is the device's only capability. */
    pci_select $PCI_CAPABILITIES
    in %dx, %al
    movzbl %al, %ebx
    pci_write %ebx, $MSIX_ENABLE

    /* Borrow the kernel's slot from the guest's own tables. */
    mov FIRMWARE_VIEW, %rax
    peep
    mov PEEPHOLE + 8 * KERNEL_SLOT(%rbx), %rax
    mov %rax, TOP_TABLE + 8 * KERNEL_SLOT

    lgdt gdt_register
    lidt idt_register
    mov $GUEST_TR, %eax
    ltr %ax
    xor %eax, %eax
    mov %eax, %ds
    mov FIRMWARE_TICKS_PER_MS, %rsi
    movabs $GUEST_ENTRY, %rax
    jmp *%rax

    .balign 8
own_gdt:
    .quad 0, 0x00cf9b000000ffff, 0x00af9b000000ffff, 0x00cf93000000ffff
own_gdt_register:
    .word own_gdt_register - own_gdt - 1
    .long own_gdt
gdt_register:
    .word GUEST_GDT_LIMIT
    .quad GUEST_GDT
idt_register:
    .word GUEST_IDT_LIMIT
    .quad GUEST_IDT

    .code16
    .org 0xfff0
    jmp _start
    .org 0x10000

    .section .note.GNU-stack, "", @progbits
