/* Finds the ivshmem device, and moves its memory to where abi/guest.h has it. */
#include "platform/unikraft/unikraft.h"

#include <uk/assert.h>

enum { PCI_ADDRESS_PORT = 0xcf8, PCI_DATA_PORT = 0xcfc, PCI_SLOTS = 32 };
enum {
    PCI_ID = 0,
    PCI_COMMAND = 4,
    PCI_BAR_REGISTERS = 0x10,
    PCI_BAR_MSIX = 0x14,
    PCI_BAR_POOL = 0x18,
    PCI_BAR_POOL_HIGH = 0x1c,
    PCI_CAPABILITIES = 0x34,
};
enum { COMMAND_MEMORY = 2, COMMAND_BUS_MASTER = 4 };

#define IVSHMEM_ID 0x11101af4
#define IVSHMEM_POSITION 8
#define MSIX_CAPABILITY 0x11
#define MSIX_ENABLE (1U << 31)
#define MSIX_TABLE_PHYSICAL (GUEST_DEVICE_PHYSICAL + SURE_PAGE)

struct msix_entry {
    uint32_t address, address_high, data, masked;
};

static void write_port(uint16_t port, uint32_t value)
{
    __asm__ volatile("outl %0, %1" : : "a"(value), "d"(port) : "memory");
}

static void select_register(uint32_t slot, uint32_t offset)
{
    write_port(PCI_ADDRESS_PORT, 1U << 31 | slot << 11 | offset);
}

static uint32_t read_config(uint32_t slot, uint32_t offset)
{
    uint32_t value;
    select_register(slot, offset);
    __asm__ volatile("inl %1, %0" : "=a"(value) : "d"((uint16_t)PCI_DATA_PORT));
    return value;
}

static void write_config(uint32_t slot, uint32_t offset, uint32_t value)
{
    select_register(slot, offset);
    write_port(PCI_DATA_PORT, value);
}

static uint32_t find_device(void)
{
    for (uint32_t slot = 0; slot < PCI_SLOTS; slot++)
        if (read_config(slot, PCI_ID) == IVSHMEM_ID)
            return slot;
    UK_CRASH("lib-sure finds no ivshmem device\n");
}

static void enable_msix(uint32_t slot)
{
    uint8_t at = read_config(slot, PCI_CAPABILITIES);
    while (at && (uint8_t)read_config(slot, at) != MSIX_CAPABILITY)
        at = read_config(slot, at) >> 8;
    if (!at)
        UK_CRASH("lib-sure's ivshmem device has no MSI-X\n");
    write_config(slot, at, read_config(slot, at) | MSIX_ENABLE);

    volatile struct msix_entry *entry = (struct msix_entry *)MSIX_TABLE_PHYSICAL;
    entry->address = GUEST_APIC_PHYSICAL;
    entry->address_high = 0;
    entry->data = GUEST_WAKE_VECTOR;
    entry->masked = 0;
}

uint32_t ivshmem_start(void)
{
    uint32_t slot = find_device();
    write_config(slot, PCI_COMMAND, 0);
    write_config(slot, PCI_BAR_REGISTERS, GUEST_DEVICE_PHYSICAL);
    write_config(slot, PCI_BAR_MSIX, MSIX_TABLE_PHYSICAL);
    write_config(slot, PCI_BAR_POOL, (uint32_t)GUEST_POOL_PHYSICAL);
    write_config(slot, PCI_BAR_POOL_HIGH, GUEST_POOL_PHYSICAL >> 32);
    write_config(slot, PCI_COMMAND, COMMAND_MEMORY | COMMAND_BUS_MASTER);
    enable_msix(slot);
    return *(volatile uint32_t *)(GUEST_DEVICE_PHYSICAL + IVSHMEM_POSITION);
}
