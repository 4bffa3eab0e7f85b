/* The two devices: the local APIC, in xAPIC mode since QEMU emulates no other, and the doorbell. */
#include "platform/vm/vm.h"

enum {
    APIC_SPURIOUS = 0xf0,
    APIC_TIMER = 0x320,
    APIC_TIMER_COUNT = 0x380,
    APIC_TIMER_DIVIDE = 0x3e0,
};

#define APIC_ENABLED 0x100
#define DIVIDE_BY_128 0xa
#define TIMER_TICK 128 /* nanoseconds: KVM and QEMU both run the APIC's bus at 1 GHz */

static void write_register(uint64_t address, uint32_t value)
{
    *(volatile uint32_t *)address = value;
}

void device_start(void)
{
    static volatile bool is_started; /* by a rehearsal */
    if (is_started)
        return;
    is_started = true;
    write_register(GUEST_APIC + APIC_SPURIOUS, APIC_ENABLED | GUEST_WAKE_VECTOR);
    write_register(GUEST_APIC + APIC_TIMER_DIVIDE, DIVIDE_BY_128);
    write_register(GUEST_APIC + APIC_TIMER, GUEST_WAKE_VECTOR);
}

void platform_set_timer(uint64_t delay)
{
    write_register(GUEST_APIC + APIC_TIMER_COUNT, delay / TIMER_TICK + 1);
}

void platform_ring(uint32_t seat)
{
    write_register(GUEST_DEVICE + GUEST_DOORBELL, seat << 16);
}
