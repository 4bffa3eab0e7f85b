/* The guest's RAM and pool. KVM pays for a slot however sparse it is, so the pool comes in chunks.
 */
#include "jail/jail.h"
#include "kvm/monitor.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#define MAX_RAM (GUEST_POOL_PHYSICAL - GUEST_RAM_PHYSICAL)
#define READ_WRITE (PROT_READ | PROT_WRITE)

enum { SLOT_RAM, SLOT_MORE_RAM, SLOT_FIRST_CHUNK };

static void add_slot(struct machine *machine, uint32_t slot, uint64_t physical, char *memory,
                     uint64_t size)
{
    struct kvm_userspace_memory_region region = {
        .slot = slot,
        .guest_phys_addr = physical,
        .memory_size = size,
        .userspace_addr = (uint64_t)memory,
    };
    KVM(machine->vm, KVM_SET_USER_MEMORY_REGION, &region);
}

/* KVM ignores one that it has already. */
void memory_add_chunk(struct machine *machine, uint64_t offset)
{
    uint32_t chunk = offset / GUEST_CHUNK;
    offset = (uint64_t)chunk * GUEST_CHUNK;
    add_slot(machine, SLOT_FIRST_CHUNK + chunk, GUEST_POOL_PHYSICAL + offset,
             machine->pool + offset, GUEST_CHUNK);
}

static void map_ram(struct machine *machine, struct ram_range range, int flags, int file,
                    uint64_t offset)
{
    map_or_exit(machine->ram + range.start, range.end - range.start, READ_WRITE, flags | MAP_FIXED,
                file, offset, "the guest's memory");
}

static void advise(struct machine *machine, struct ram_range range, int advice)
{
    jail_call(SYS_madvise, (long[6]){(long)(machine->ram + range.start),
                                     (long)(range.end - range.start), advice});
}

static void add_ram(struct machine *machine, uint32_t slot, uint64_t end)
{
    struct ram_range range = {machine->ram_size, end};
    map_ram(machine, range, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* A huge page would multiply what an idle instance costs. */
    advise(machine, range, MADV_NOHUGEPAGE);
    add_slot(machine, slot, GUEST_RAM_PHYSICAL + range.start, machine->ram + range.start,
             end - range.start);
    machine->ram_size = end;
}

/* A slot holds only addresses, so the pool's can be made before the pool is known. */
void memory_prepare(struct machine *machine, const struct template_shape *shape, int template)
{
    machine->ram = map_or_exit(NULL, MAX_RAM + SURE_POOL_SIZE, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, "the guest's addresses");
    machine->pool = machine->ram + MAX_RAM;
    add_ram(machine, SLOT_RAM, shape->ram_size);
    map_ram(machine, (struct ram_range){shape->zero_size, shape->zero_size + shape->base_size},
            MAP_PRIVATE, template, 0);
    memory_add_chunk(machine, 0);
}

void memory_fill(struct machine *machine, const struct launch *launch, const int *fds)
{
    const struct template_shape *shape = &launch->shape;
    if (shape->ram_size > machine->ram_size)
        add_ram(machine, SLOT_MORE_RAM, shape->ram_size);
    struct ram_range rest = {shape->zero_size + shape->base_size,
                             shape->zero_size + shape->file_size};
    map_ram(machine, rest, MAP_PRIVATE, fds[LAUNCH_TEMPLATE], shape->base_size);

    const struct snapshot_extents *snapshot = &launch->snapshot;
    for (uint32_t i = 0; i < snapshot->count; i++)
        map_ram(machine, snapshot->ranges[i],
                launch->kind == LAUNCH_SEED ? MAP_SHARED : MAP_PRIVATE, fds[LAUNCH_SNAPSHOT],
                snapshot->ranges[i].start);
    /* Else a read and then a write would be two faults. Before Linux 5.14 only time is lost. */
    for (uint32_t i = 0; i < snapshot->hot_count; i++)
        advise(machine, snapshot->hot[i], MADV_POPULATE_WRITE);

    map_or_exit(machine->pool, SURE_POOL_SIZE, READ_WRITE, MAP_SHARED | MAP_FIXED, fds[LAUNCH_POOL],
                0, "the pool");
    /* Its seat, and the next cell, where its first link is likely to be. */
    memory_add_chunk(machine, launch->seat * SURE_CELL_SIZE);
    memory_add_chunk(machine, (launch->seat + 2) * SURE_CELL_SIZE - 1);
    memory_add_chunk(machine, launch->caller_seat * SURE_CELL_SIZE);
}
