/* What the firmware expects of the QEMU machine around it. Also read by the assembler. */
#pragma once

#define FIRMWARE_IVSHMEM_SLOT 4
/*
 * This much RAM lies at address 0, and the rest at GUEST_RAM_PHYSICAL. The firmware touches four
 * pages of it, but QEMU wants whole GiB there.
 */
#define FIRMWARE_RAM 0x40000000

/* Where in a seat the agent says that QEMU has its doorbell. */
#define FIRMWARE_INTRODUCED 144

/* 64-bit words that QEMU loads into that RAM. */
#define FIRMWARE_VIEW 0x1000
#define FIRMWARE_SYSCALL_ENTRY 0x1008
#define FIRMWARE_TICKS_PER_MS 0x1010
#define FIRMWARE_USE_KEYS 0x1018
