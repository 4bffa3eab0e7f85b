/* Doorbells are eventfds that KVM rings and hears by itself, without this process. */
#include "host/channel.h"
#include "kvm/monitor.h"

#include <err.h>
#include <sys/eventfd.h>
#include <unistd.h>

void doorbell_prepare(struct machine *machine)
{
    struct {
        struct kvm_irq_routing header;
        struct kvm_irq_routing_entry entry;
    } routing = {
        {.nr = 1},
        {.type = KVM_IRQ_ROUTING_MSI,
         .u.msi = {.address_lo = GUEST_APIC_PHYSICAL, .data = GUEST_WAKE_VECTOR}},
    };
    KVM(machine->vm, KVM_SET_GSI_ROUTING, &routing);
}

void doorbell_listen(struct machine *machine, int own)
{
    KVM(machine->vm, KVM_IRQFD, &(struct kvm_irqfd){.fd = own});
}

void doorbell_add(struct machine *machine, uint32_t seat, int doorbell)
{
    struct kvm_ioeventfd binding = {
        .addr = GUEST_DEVICE_PHYSICAL + GUEST_DOORBELL,
        .len = sizeof(uint32_t),
        .datamatch = seat << 16,
        .fd = doorbell,
        .flags = KVM_IOEVENTFD_FLAG_DATAMATCH,
    };
    KVM(machine->vm, KVM_IOEVENTFD, &binding);
    close(doorbell);
}

/* A seat keeps its doorbell from one member to the next, so each is fetched only once. */
void doorbell_ring_unknown(struct machine *machine, uint32_t value)
{
    uint32_t seat = value >> 16;
    int doorbell;
    if (channel_send(CHANNEL_CHILD_FD, &seat, sizeof seat, NULL, 0) ||
        channel_receive(CHANNEL_CHILD_FD, &seat, sizeof seat, &doorbell, 1))
        errx(1, "the agent has gone");
    if (doorbell < 0)
        return;
    eventfd_write(doorbell, 1);
    doorbell_add(machine, seat, doorbell);
}
